#!/bin/sh
# The `helm test` hook. Usage: test.sh NODES DESTINATIONS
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
status=$(millrace status --json --conf /etc/millrace | tr -d ' \n')
nodes=$(count '"leads":' "$status")
serving=$(count '"state":"serving"' "$status")
echo "$nodes of $1 nodes are registered, and $serving of $2 destinations are served"
[ "$nodes" -ge "$1" ] && [ "$serving" -ge "$2" ]
