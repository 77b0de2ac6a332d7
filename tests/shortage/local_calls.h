// The calls that involve no other process.

static int use_info_and_errors(void) {
  MPI_Info info, copy;
  int count, class, code;
  const char* text = "a text that is too long to live inside its string";
  LOCAL(MPI_Info_create(&info));
  LOCAL(MPI_Info_set(info, text, text));
  LOCAL(MPI_Info_set(info, "mpi_assert_no_any_tag", "true"));
  LOCAL(MPI_Info_dup(info, &copy));
  OK(MPI_Info_get_nkeys(copy, &count));
  CHECK_EQ(count, 2);
  OK(MPI_Info_free(&copy));
  LOCAL(MPI_Comm_get_info(comm, &copy));
  OK(MPI_Info_free(&copy));
  LOCAL(MPI_Info_create_env(0, NULL, &copy));
  OK(MPI_Info_free(&copy));
  OK(MPI_Info_free(&info));
  LOCAL(MPI_Add_error_class(&class));
  LOCAL(MPI_Add_error_code(class, &code));
  LOCAL(MPI_Add_error_string(code, text));
  CHECK_CLASS(code, class);
  return MPI_SUCCESS;
}

static void ignore_error(MPI_Comm* on, int* code, ...) { (void)on, (void)code; }

static void keep_first(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  memcpy(inout, in, *count * sizeof(int));
}

static int use_attributes_and_callbacks(void) {
  int key, found, one = 1, two = 2;
  void *value, *memory;
  MPI_Errhandler handler;
  MPI_Op op;
  LOCAL(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL));
  LOCAL(MPI_Comm_set_attr(comm, key, &rank));
  OK(MPI_Comm_get_attr(comm, key, &value, &found));
  CHECK(found && value == &rank);
  OK(MPI_Comm_free_keyval(&key));
  LOCAL(MPI_Comm_set_name(comm, "workload"));
  LOCAL(MPI_Comm_create_errhandler(ignore_error, &handler));
  OK(MPI_Errhandler_free(&handler));
  LOCAL(MPI_Op_create(keep_first, 0, &op));
  LOCAL(MPI_Reduce_local(&one, &two, 1, MPI_INT, op));
  CHECK_EQ(two, 1);
  OK(MPI_Op_free(&op));
  LOCAL(MPI_Alloc_mem(1 << 20, MPI_INFO_NULL, &memory));
  OK(MPI_Free_mem(memory));
  return MPI_SUCCESS;
}

static int use_groups_and_sessions(void) {
  MPI_Group all, groups[6];
  MPI_Session session;
  int first = 0, range[1][3] = {{0, 1, 1}}, translated, dimensions[2] = {0, 0};
  LOCAL(MPI_Comm_group(comm, &all));
  LOCAL(MPI_Group_incl(all, 1, &first, &groups[0]));
  LOCAL(MPI_Group_excl(all, 1, &first, &groups[1]));
  LOCAL(MPI_Group_union(groups[1], groups[0], &groups[2]));
  LOCAL(MPI_Group_intersection(all, groups[1], &groups[3]));
  LOCAL(MPI_Group_range_incl(all, 1, range, &groups[4]));
  LOCAL(MPI_Group_translate_ranks(groups[2], 1, &first, all, &translated));
  CHECK_EQ(translated, 1);
  LOCAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  LOCAL(MPI_Group_from_session_pset(session, "mpi://WORLD", &groups[5]));
  for (int i = 0; i < 6; ++i) OK(MPI_Group_free(&groups[i]));
  OK(MPI_Group_free(&all));
  OK(MPI_Session_finalize(&session));
  LOCAL(MPI_Dims_create(12, 2, dimensions));
  CHECK_EQ(dimensions[0], 4);
  return MPI_SUCCESS;
}

static int use_datatypes(void) {
  MPI_Datatype types[6];
  int lengths[] = {1, 2}, places[] = {0, 3}, whole[] = {4, 4}, corner[] = {1, 1}, size, key;
  MPI_Aint bytes[] = {0, 64};
  LOCAL(MPI_Type_vector(3, 1, 2, MPI_INT, &types[0]));
  LOCAL(MPI_Type_indexed(2, lengths, places, MPI_INT, &types[1]));
  LOCAL(MPI_Type_create_struct(2, lengths, bytes, types, &types[2]));
  LOCAL(MPI_Type_create_subarray(2, whole, lengths, corner, MPI_ORDER_C, types[2], &types[3]));
  LOCAL(MPI_Type_create_resized(types[3], 0, 4096, &types[4]));
  LOCAL(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL));
  LOCAL(MPI_Type_set_attr(types[4], key, &rank));
  LOCAL(MPI_Type_set_name(types[4], "nested"));
  LOCAL(MPI_Type_dup(types[4], &types[5]));
  LOCAL(MPI_Type_commit(&types[5]));
  OK(MPI_Type_size(types[5], &size));
  CHECK_EQ(size, 2 * 9 * sizeof(int));
  static int spread[1024], packed[18];
  int position = 0;
  MPI_Aint external = 0;
  LOCAL(MPI_Pack(spread, 1, types[5], packed, sizeof packed, &position, comm));
  LOCAL(MPI_Pack_external("external32", spread, 1, types[5], packed, sizeof packed, &external));
  CHECK(position == size && external == size);
  for (int i = 0; i < 6; ++i) OK(MPI_Type_free(&types[i]));
  OK(MPI_Type_free_keyval(&key));
  return MPI_SUCCESS;
}
