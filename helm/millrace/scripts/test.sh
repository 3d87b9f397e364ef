#!/bin/sh
# The `helm test` hook. Usage: test.sh NODES [DESTINATION]...
set -eu

# count WORD TEXT
count() {
  found=0 rest=$2
  while [ "$rest" != "${rest#*"$1"}" ]; do
    found=$((found + 1)) rest=${rest#*"$1"}
  done
  echo "$found"
}

millrace status --conf /etc/millrace
millrace check --conf /etc/millrace
wanted=$1
shift
nodes=$(count '"leads":' "$(millrace status --json --conf /etc/millrace)")
served=0
# By name, since the admin API may have further ones. A consumer has a state too, but no term.
for name; do
  case $(millrace status --json --conf /etc/millrace "$name" | tr -d ' \n') in
    *'"state":"serving"'* | *'"state":"paused","term"'*) served=$((served + 1)) ;;
  esac
done
echo "$nodes of $wanted nodes are registered, and $served of $# destinations are served or paused"
[ "$nodes" -ge "$wanted" ] && [ "$served" -eq "$#" ]
