# shellcheck shell=bash
# Sourced by the scripts. Each need_* function installs what is missing, and is quick otherwise.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/millrace
venv=$cache/venv

die() {
  echo "$0: $*" >&2
  exit 1
}

need_packages() {
  local package missing=() elevate=()
  command -v dpkg-query >/dev/null || die "this needs Debian 12, for the packages: $*"
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || elevate=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${elevate[@]}" apt-get update -qq
  "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_tools() {
  need_packages g++ cmake ninja-build ccache pkg-config libboost-dev libssl-dev libprotobuf-dev \
    protobuf-compiler libmysqlcppconn-dev libspdlog-dev libgtest-dev libgmock-dev libpcre2-dev \
    libdeflate-dev libzstd-dev nlohmann-json3-dev libcctz-dev libcli11-dev libsqlite3-dev \
    prometheus-cpp-dev libcurl4-openssl-dev libzookeeper-mt-dev zlib1g-dev tzdata \
    librdkafka-dev librabbitmq-dev liblz4-dev libsnappy-dev libsimdjson-dev
}

need_clang() {
  need_packages clang-19 libclang-rt-19-dev clang-tidy-19 clang-format-19 llvm-19
}

# need_venv FOLDER REQUIREMENTS
need_venv() {
  cmp -s "$2" "$1/requirements.txt" && return
  need_packages python3 python3-venv ca-certificates
  /usr/bin/python3 -m venv --clear "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
  cp "$2" "$1/requirements.txt"
}

need_python() {
  need_venv "$venv" scripts/requirements.txt
}

# Debian's -core packages start no service.
need_mariadb() {
  need_packages mariadb-server-core mariadb-client-core
}

# MariaDB 11.8 is Debian 13's. It is unpacked with all its libraries, by an apt that has a state of
# its own and reads Debian 13 from where this system reads Debian 12.
need_mariadb_11() {
  local folder=$cache/mariadb-11.8 elevate=() apt state program
  [[ ! -d $folder ]] || return 0
  ((EUID == 0)) || elevate=(sudo)
  echo "Unpacking MariaDB 11.8 in $folder" >&2
  "${elevate[@]}" apt-get update -qq
  state=$folder.$$/apt
  mkdir -p "$state"/{lists,archives}/partial
  touch "$state/status"
  # shellcheck disable=SC2016 # This is apt's variable.
  apt-get indextargets 'Origin: Debian' 'Codename: bookworm' --format \
    'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) trixie main' |
    sort -u >"$state/sources.list"
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
    -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends mariadb-server-core mariadb-client-core
  find "$state/archives" -name '*.deb' -exec dpkg-deb --extract {} "$folder.$$" \;
  rm -r "$state"
  # These programs need the C library that came with them, so each gives way to a script.
  for program in "$folder.$$"/usr/{sbin/mariadbd,bin/mariadb,bin/my_print_defaults}; do
    mv "$program" "$program.bin"
    cat >"$program" <<'END'
#!/bin/sh
libraries=$(echo "${0%/*}"/../lib/*-linux-gnu)
exec "$libraries"/ld-linux-*.so.? --library-path "$libraries" "$0.bin" "$@"
END
    chmod +x "$program"
  done
  mv "$folder.$$" "$folder"
}

# Debian's `zookeeper` starts no service either.
need_zookeeper() {
  need_packages zookeeper
}

# Debian's packages are only unpacked, as installing them would start RabbitMQ and epmd.
need_rabbitmq() {
  local folder=$cache/rabbitmq elevate=()
  need_packages libtinfo6 libsystemd0 procps
  [[ ! -d $folder ]] || return 0
  ((EUID == 0)) || elevate=(sudo)
  echo "Unpacking RabbitMQ in $folder" >&2
  "${elevate[@]}" apt-get update -qq
  mkdir -p "$folder.$$"
  (cd "$folder.$$" && apt-get download -qq rabbitmq-server erlang-{base,asn1,crypto,eldap,inets} \
    erlang-{mnesia,os-mon,parsetools,public-key,runtime-tools,ssl,syntax-tools,tools,xmerl})
  find "$folder.$$" -maxdepth 1 -name '*.deb' -exec dpkg-deb --extract {} "$folder.$$" \; -delete
  mv "$folder.$$" "$folder"
}

need_browser() {
  need_packages chromium fonts-dejavu-core
}

# need_npm FOLDER/node_modules/.bin/PROGRAM PACKAGE...
need_npm() {
  command -v npm >/dev/null || need_packages npm
  [[ -x $1 ]] || npm install --prefix "${1%/node_modules/*}" --ignore-scripts --no-audit --no-fund \
    --loglevel=error "${@:2}" >/dev/null
}

need_eslint() {
  local version=9.39.5
  eslint=$cache/eslint-$version/node_modules/.bin/eslint
  need_npm "$eslint" "eslint@$version" "@eslint/js@$version"
}

need_typescript() {
  local version=5.9.3
  tsc=$cache/typescript-$version/node_modules/.bin/tsc
  need_npm "$tsc" "typescript@$version"
}

# Debian's package is only unpacked, as installing it would start a service.
need_prometheus() {
  local folder=$cache/prometheus elevate=()
  [[ ! -x $folder/usr/bin/promtool ]] || return 0
  ((EUID == 0)) || elevate=(sudo)
  echo "Unpacking Prometheus in $folder" >&2
  "${elevate[@]}" apt-get update -qq
  rm -rf "$folder"
  mkdir -p "$folder"
  (cd "$folder" && apt-get download -qq prometheus && dpkg-deb --extract ./*.deb . && rm ./*.deb)
}

has_conda_mysql() {
  [[ -x $cache/mysql-$1/bin/mysqld && -x $cache/mysql-$1/bin/mysql ]]
}

# can_get_mysql VERSION...
can_get_mysql() {
  local version
  command -v micromamba >/dev/null && return
  for version in "$@"; do has_conda_mysql "$version" || return 1; done
}

# need_mysql VERSION...
need_mysql() {
  local version folder packages
  for version in "$@"; do
    folder=$cache/mysql-$version
    has_conda_mysql "$version" && continue
    command -v micromamba >/dev/null ||
      die "MySQL $version is installed with micromamba, which is not on PATH." \
        "It is a single program: see https://mamba.readthedocs.io (Micromamba Installation)."
    packages=("mysql-server=$version" "mysql-client=$version")
    [[ $version != 5.* ]] || packages=("mysql=$version")
    echo "Installing MySQL $version in $folder" >&2
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
      "${packages[@]}"
  done
}

# The control plane and Helm, for tests/harness/kubernetes.py.
need_kubernetes() {
  local folder=$cache/kubernetes-1.34.3
  need_packages bubblewrap
  [[ -x $folder/bin/kube-apiserver && -x $folder/bin/helm ]] && return
  echo "Installing Kubernetes in $folder" >&2
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
    kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 etcd=3.4.16
}

# need_jars POM FOLDER
need_jars() {
  command -v javac >/dev/null || need_packages default-jdk-headless
  cmp -s "$1" "$2/pom.xml" && return
  command -v mvn >/dev/null || need_packages maven
  rm -rf "$2"
  mvn --batch-mode --quiet --file "$1" dependency:copy-dependencies "-DoutputDirectory=$2"
  cp "$1" "$2/pom.xml"
}

need_java_client() {
  need_jars tests/clients/java/pom.xml "$cache/clients/java"
}

# need_peer NAME: a broker, or another Java program that the tests work with.
need_peer() {
  need_jars "tests/peers/$1/pom.xml" "$cache/peers/$1"
}

# Canal's own Java client and two from its community, for tests/clients.
need_clients() {
  local clients=$cache/clients
  need_java_client
  command -v go >/dev/null || need_packages golang-go
  need_venv "$clients/python" tests/clients/python/requirements.txt
  (cd tests/clients/go && go build -buildvcs=false -o "$clients/go/consumer" .)
}

# Django and pt-online-schema-change, for tests/e2e/test_migrations.py.
need_migration_tools() {
  need_packages percona-toolkit
  need_venv "$cache/django" tests/e2e/django_site/requirements.txt
}

need_deb_tools() {
  need_packages dpkg-dev file
}

# The base image is a minimal Debian from this system's own apt sources.
need_packaging() {
  local base=$cache/debian-12.tar
  need_deb_tools
  need_packages buildah mmdebstrap iproute2
  [[ ! -f $base ]] || return 0
  echo "Making a base image in $base" >&2
  mkdir -p "$cache"
  # shellcheck disable=SC2016 # These are apt's variables.
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u |
    mmdebstrap --quiet --variant=minbase --format=tar bookworm "$base.$$" -
  mv "$base.$$" "$base"
}

# configure PRESET
configure() {
  cmake --preset "$1" --log-level=WARNING >/dev/null
}

# build PRESET TARGET...
build() {
  configure "$1"
  cmake --build --preset "$1" --parallel "$(nproc)" --target "${@:2}"
}

# list_suites CTEST-OPTION...
list_suites() {
  ctest "$@" --show-only 2>/dev/null | sed -n 's/^ *Test *#[0-9]*: //p'
}
