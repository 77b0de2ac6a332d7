# shellcheck shell=bash
# What the scripts in this folder share. Sourcing it moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

has_apt() { command -v apt-get >/dev/null; }

# install_packages NAME...: installs those of these Debian packages that are missing.
install_packages() {
    local name missing=() as_root=()
    if ! has_apt; then
        echo "There is no apt-get here, so ${0##*/} installs nothing. It needs your system's" \
            "equivalents of these Debian 12 packages: $*." \
            "docs/installing.md gives the oldest versions that will do." >&2
        return
    fi
    for name; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>&1) == installed ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=120 "${missing[@]}" >/dev/null
}

# unpack_packages FOLDER PACKAGE...: unless it is there. Installing another MPI's packages would
# change the machine's mpicc and mpiexec.
unpack_packages() {
    local folder=$1 package
    [[ -d $folder ]] && return
    rm -rf "$folder.new" && mkdir -p "$folder.new"
    (cd "$folder.new" && apt-get download -qq "${@:2}" 2> >(grep -v '^W: Download is' >&2)) || return
    for package in "$folder.new"/*.deb; do dpkg -x "$package" "$folder.new" && rm "$package"; done
    mv "$folder.new" "$folder"
}

# conda_environment FOLDER SPEC...: makes it from conda-forge, unless it is there.
conda_environment() {
    [[ -d $1/conda-meta ]] && return
    command -v micromamba >/dev/null || { echo "${0##*/}: this part needs micromamba" >&2; exit 1; }
    micromamba create -yq -p "$1" -c conda-forge "${@:2}" || { rm -rf "$1"; return 1; }
}

peers=${PEERS:-$HOME/.cache/mpi-peers}
unpack_open_mpi() {
    unpack_packages "$peers/debian-ompi" libopenmpi3 libopenmpi-dev openmpi-bin openmpi-common
}

# conda_network_library ucx|libfabric VERSION: prints a folder for LD_LIBRARY_PATH that has that
# library of conda-forge's alone, so that a job keeps the system's others.
conda_network_library() {
    local place=$peers/$1-$2
    conda_environment "$place" "$1=$2" >/dev/null
    if [[ ! -d $place/alone ]]; then
        mkdir "$place/alone"
        find "$place/lib" -maxdepth 1 -regextype egrep \
            -regex '.*/(ucx|lib(uc[mpst]|fabric|ibverbs|rdmacm|efa|mlx5)\.so.*)' \
            -exec ln -st "$place/alone" {} +
    fi
    echo "$place/alone"
}

install_build_packages() {
    install_packages g++ meson ninja-build pkg-config python3 \
        libpmix-dev libhwloc-dev libevent-dev libucx-dev libfabric-dev
}

# build FOLDER [MESON OPTION...]: builds there, and installs in FOLDER/prefix.
build() {
    local PATH=$PATH
    if has_apt; then PATH=/usr/bin:$PATH; fi # Debian's Python, whatever else is installed
    PATH=${BUILD_TOOLS:+$BUILD_TOOLS:}$PATH   # A folder with another Meson and Python
    local folder=$1 log=$1/build.log
    mkdir -p "$folder"
    {
        { [[ -f $folder/build.ninja ]] || meson setup "$folder" --prefix "$PWD/$folder/prefix" "${@:2}"; } &&
            ninja -C "$folder" -j "$(nproc)" && meson install -C "$folder" --no-rebuild --only-changed
    } >"$log" 2>&1 || { tail -n 60 "$log" >&2; return 1; }
}
