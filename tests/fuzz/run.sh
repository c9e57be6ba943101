#!/usr/bin/env bash
# Runs a fuzzer from seeds that the tests' own files make. Usage: run.sh PROGRAM [libFuzzer's flags]
# Its corpus and findings go beside the program.
set -euo pipefail

tests=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
program=$1
corpus=$program.corpus
shift
mkdir -p "$corpus"
case ${program##*fuzz_} in
  safetensors) cp "$tests"/{io,export,dist/checkpoint-v1,storage/published-v1}/*.safetensors "$corpus" ;;
  published)
    cp "$tests"/golden/blocks.gguf "$corpus"
    echo '{"weight_map": {"e.shard_0": "shards", "e.shard_1": "shards", "w": "gone"}}' >"$corpus/index"
    set -- -max_len=65536 "$@"
    ;;
  config) cp "$tests"/workload/configs/*.json "$corpus" ;;
  store)
    for version in 1 2; do cat "$tests"/storage/store-v$version/{00000000.rows,MANIFEST} >"$corpus/v$version"; done
    cat "$tests"/storage/published-v1/store/{00000000.rows,MANIFEST} >"$corpus/journal"
    ;;
  sharded)
    for file in "$tests"/dist/checkpoint-v1/*; do cat "$file" && printf 'END OF FILE'; done >"$corpus/sharded"
    ;;
  log)
    printf '\0\0user,item,rating\r\n1,"a ""b""",0.5\r\n2,,4\r\n' >"$corpus/csv"
    printf '\x48\x03sep=;\nu;i;w\n9;50;0,5\n9;60;4\n' >"$corpus/grouped"
    printf '\x34\x01\xef\xbb\xbf7 1 2 3\n8 4\t5\n' >"$corpus/bags"
    ;;
  lookup) yes rowpool | head -c 400 >"$corpus/lookup" || true ;;
esac
exec "$program" -artifact_prefix="$program." -timeout=20 -max_len=16384 "$@" "$corpus"
