"""One C test case for each call in the tables.

A new call gets a case unless it is listed here. If it takes a communicator, window, file, request
or message, it is expected to need the peer unless it is listed as local.
"""
from pathlib import Path

from arguments import CALLS, invocation, look_up, matches

SUCCESS, FAILED, REVOKED = "MPI_SUCCESS", "MPIX_ERR_PROC_FAILED", "MPIX_ERR_REVOKED"

# These change or end the whole process, need a second job, or need the result of another call.
# Their own chapters' tests make them.
WITHOUT_CASE = """Init Init_thread Finalize Abort T_* Abi_set_* Pcontrol Status_*2* Remove_error_*
    Add_error_string File_delete Register_datarep* Recovery_* File_*_end *_port *publish_name
    Lookup_name Comm_join Comm_get_parent"""
# Success would need a second job; meeting_shortage.c has one.
ONLY_WITH_FAILURE = "Comm_spawn* Comm_accept Comm_connect"

LOCAL = """Comm_rank Comm_size Comm_group Comm_compare Comm_test_inter Comm_remote_* Comm_free
    *_errhandler *_attr Attr_* *_name *_get_info Comm_set_info Win_set_info Pack Unpack Pack_size
    Topo_test Cart_map Cartdim_get Cart_get Cart_rank Cart_coords Cart_shift Graph_map Graphdims_get
    Graph_get Graph_neighbors* Dist_graph_neighbors* *_buffer Request_free Cancel Grequest_complete
    *_revoke *_is_revoked *_get_failed Comm_ack_failed Comm_failure_* Win_get_group Win_sync
    Win_attach Win_detach Win_shared_query Pready* File_get_group File_get_amode File_get_view
    File_get_atomicity File_get_position File_get_byte_offset File_get_type_extent File_seek
    File_get_size"""

ACCESSES = "Put Rput Get Rget *accumulate Fetch_and_op Compare_and_swap"
# A death may go unnoticed in these, since they need nothing from the peer.
EAGER = """Send Rsend Bsend Isend Irsend Ibsend Send_init Rsend_init Bsend_init Psend_init
    Comm_dup* Comm_idup* Win_*_all"""
NEVER_WAITS = f"""{EAGER} {ACCESSES} Mrecv Imrecv Win_*lock* Win_flush* Win_start Win_complete
    File_*read*_all* File_iwrite*_all File_set_info
    Comm_create Cart_create Cart_sub Graph_create Dist_graph_create_adjacent *_from_groups"""
INDEPENDENT_IO = "File_read File_write File_iread File_iwrite File_*_at File_*_shared"
POLLS = "Test Test???  Testsome Iprobe Improbe Request_get_status* Parrived Win_test"
ALSO_COLLECTIVE = """Comm_create_group *_from_group *_from_groups Win_fence Win_free Comm_*agree*
    Comm_*shrink File_open File_close File_i*_all Win_post Win_start Win_complete"""

SHAPES = {
    "Graph_get Graphdims_get Graph_neighbors*": "GRAPH",
    "Dist_graph_neighbors*": "DISTRIBUTED_GRAPH",
    "Comm_remote_* Intercomm_merge": "INTER",
}

# With a dead peer, and on a revoked object.
ANSWERS = {
    "Comm_shrink Comm_ishrink Comm_*agree_failed": (SUCCESS, SUCCESS),
    "Comm_agree Comm_iagree": (FAILED, None),
    "*_from_group *_from_groups": (FAILED, None),
    "Grequest_complete": (SUCCESS, None),
    "Win_shared_query": (FAILED, SUCCESS),  # Where the dead rank's memory was mapped.
    "File_seek_shared": (FAILED, REVOKED),
    INDEPENDENT_IO: (SUCCESS, REVOKED),
}

LOCKED = "OK(MPI_Win_lock_all(0, win));"
POSTED = "OK(MPI_Win_post(peer_group, 0, win));"
STARTED = "OK(MPI_Win_start(peer_group, 0, win));"
PARTITIONED = ("OK(MPI_P{}_init({}, 1, 1, MPI_INT, peer, SEND_TAG, comm, info, &{}));"
               "OK(MPI_Start(&{}));")
SENDING = PARTITIONED.format("send", "sent", "{0}", "{0}")
RECEIVING = PARTITIONED.format("recv", "received", "{0}", "{0}")
KEYED = "OK(MPI_{0}_create_keyval(MPI_{1}_DUP_FN, NULL, &keyval, NULL));"
ATTACHED = "OK(MPI_{}_attach_buffer({}, MPI_BUFFER_AUTOMATIC, 0));"

# What both ranks do first, while all is well.
PREPARATIONS = {
    "Start Startall":
        "OK(MPI_Recv_init(received, 1, MPI_INT, peer, RECEIVE_TAG, comm, &request));",
    "Wait* Test Test??? Testsome Request_* Cancel":
        "OK(MPI_Irecv(received, 1, MPI_INT, peer, RECEIVE_TAG, comm, &request));",
    "Mrecv Imrecv":
        "OK(MPI_Isend(sent, LARGE, MPI_INT, peer, 9, comm, &other_request));"
        "OK(MPI_Mprobe(peer, 9, comm, &message, &status));",
    "Pready*": SENDING.format("request"),
    "Parrived": RECEIVING.format("request"),
    "Grequest_complete": "OK(" + invocation(CALLS["Grequest_start"], request="&request") + ");",
    f"{ACCESSES} Win_flush* Win_unlock_all Win_sync": LOCKED,
    "Win_unlock": "OK(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win));",
    "Win_complete": POSTED + STARTED,
    "Win_wait Win_test": POSTED,
    "Win_detach": "OK(MPI_Win_attach(win, exposed, 4));",
    "Comm_*_attr Attr_* Comm_free_keyval Keyval_free": KEYED.format("Comm", "COMM"),
    "Type_*_attr Type_free_keyval": KEYED.format("Type", "TYPE"),
    "Win_*_attr Win_free_keyval": KEYED.format("Win", "WIN"),
    "Comm_dup* Comm_idup*": KEYED.format("Comm", "COMM")
        + "OK(MPI_Comm_set_attr(comm, keyval, NULL)); OK(MPI_Comm_free_keyval(&keyval));",
    "Comm_detach_buffer Comm_*flush_buffer": ATTACHED.format("Comm", "comm"),
    "Session_detach_buffer Session_*flush_buffer": ATTACHED.format("Session", "session"),
    "Buffer_attach": "OK(MPI_Buffer_detach(&pointer, &number));",
    "Errhandler_free": "OK(MPI_Comm_get_errhandler(comm, &made_errhandler));",
    "Op_free": "OK(MPI_Op_create((MPI_User_function*)user_reduction, 1, &made_op));",
    "Free_mem": "OK(MPI_Alloc_mem(1, info, &pointer));",
}

# What the peer adds, when it lives, for the call to end.
PEER_PARTS = {
    "Psend_init": RECEIVING.format("other_request"),
    "Precv_init Parrived": SENDING.format("other_request") + "OK(MPI_Pready(0, other_request));",
    "Win_start": POSTED,
    "Win_wait Win_test": STARTED + "OK(MPI_Win_complete(win));",
}

# What follows a call that succeeded.
SEQUELS = {
    "Start Startall": "made_request = request; request = MPI_REQUEST_NULL;",
    "Psend_init": "OK(MPI_Pready(0, made_request));",
    "Win_start": "return MPI_Win_complete(win);",
    "Win_post": "MPI_Win_start(peer_group, 0, win); MPI_Win_complete(win);"
                "return AGAIN_IF_SHORT(MPI_Win_wait(win));",
    "Grequest_start": "OK(MPI_Grequest_complete(made_request));",
    "Buffer_detach": "OK(AGAIN_IF_SHORT(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)));",
    "Alloc_mem": "OK(MPI_Free_mem(pointer));",
    **{name: f"return {invocation(CALLS[name.replace('_begin', '_end')])};"
       for name in CALLS if name.endswith("_begin")},
    "Mprobe Improbe": "return MPI_Mrecv(received, 1, MPI_INT, &made_message, &status);",
}

TESTED = [call for call in CALLS.values()
          if not call.returns and not matches(call.name, WITHOUT_CASE)]
SUCCEEDING = [call for call in TESTED if not matches(call.name, ONLY_WITH_FAILURE)]


def handles_of(call):
    return {p.kind.handle for p in call.parameters if not p.kind.makes_handle}


def concerns_peer(call):
    return bool(handles_of(call) & {"comm", "win", "file", "request", "message"}
                or matches(call.name, ALSO_COLLECTIVE))


def uses_window_memory(call):
    return not matches(call.name, LOCAL) and "win" in handles_of(call) or matches(
        call.name, "Win_create Win_attach Win_detach")


def traits_of(call):
    name, handles = call.name, handles_of(call)
    dynamic = matches(name, "Win_attach Win_detach")
    traits = {
        "USES_WINDOW": "win" in handles and not dynamic,
        "USES_DYNAMIC_WINDOW": dynamic,
        "USES_FILE": "file" in handles,
        "USES_SESSION": "session" in handles,
        "COLLECTIVE": call.collective or matches(name, ALSO_COLLECTIVE),
        "LOCAL": matches(name, LOCAL),
        "NEVER_WAITS": matches(name, NEVER_WAITS)
        or matches(name, INDEPENDENT_IO) and not call.collective,
        "MAY_MISS_DEATH": matches(name, f"{EAGER} Win_shared_query"),
        "MAKES_REQUEST": matches(name, "Start Startall") or any(
            p.kind.handle == "request" and p.kind.makes_handle for p in call.parameters),
        "IS_RECOVERY": matches(name, "Comm_*agree* Comm_*shrink"),
        "POLLS": matches(name, POLLS),
        "PERSISTENT": name.endswith("_init") and name != "Session_init",
        "IS_ACCESS": matches(name, ACCESSES),
    }
    return " | ".join(trait for trait, holds in traits.items() if holds) or "0"


def case_source(call):
    name = call.name
    answers = (SUCCESS, SUCCESS) if matches(name, LOCAL) else (FAILED, REVOKED)
    when_dead, when_revoked = look_up(ANSWERS, name, answers)
    functions = (
        f"static void prepare_{name}(void) {{ {look_up(PREPARATIONS, name, '')} }}\n"
        f"static void help_{name}(void) {{ {look_up(PEER_PARTS, name, '')} }}\n"
        f"static int call_{name}(void) {{ "
        f"return {invocation(call)}; }}\n"
        f"static int follow_{name}(void) {{ {look_up(SEQUELS, name, '')} return MPI_SUCCESS; }}\n")
    row = (f'{{"{name}", {look_up(SHAPES, name, "CARTESIAN")}, {traits_of(call)}, {when_dead}, '
           f"{when_revoked or 'NOT_APPLICABLE'}, prepare_{name}, help_{name}, call_{name}, "
           f"follow_{name}}},\n")
    return functions, row


def cases_header(calls):
    functions, rows = zip(*map(case_source, calls))
    return ('#include "table/fixture.h"\n' + "".join(functions)
            + "static const struct Case cases[] = {\n" + "".join(rows) + "};\n"
            + f"enum {{ CASE_COUNT = {len(rows)} }};\n")


def build(bulkhead, folder, program, header, *flags):
    """Compiles one of this folder's programs, which includes "generated.h"."""
    (folder / "generated.h").write_text(header)
    done = bulkhead.run(
        bulkhead.prefix / "bin/mpicc", "-g", f"-I{folder}", f"-I{Path(__file__).parents[1]}",
        *[f"-fsanitize={bulkhead.sanitizers}"] * bool(bulkhead.sanitizers),
        Path(__file__).with_name(program + ".c"), "-o", folder / program, *flags)
    assert done.returncode == 0, done.stderr
    done = bulkhead.run(
        "clang-tidy", "--quiet", Path(__file__).with_name(program + ".c"), "--", f"-I{folder}",
        f"-I{Path(__file__).parents[1]}", f"-I{bulkhead.prefix}/include",
        *[flag for flag in flags if str(flag).startswith("-D")])
    assert done.returncode == 0, done.stdout
    return folder / program
