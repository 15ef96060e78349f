#!/usr/bin/env bash
# Runs the benchmarks one after another, and keeps what they print in build/benchmarks.log.
set -euo pipefail
mkdir -p build
rm -rf build/{automl.jsonl,speed,streaming}  # which a later run would go on from

run() {
  printf '\n$ python -m experiments.benchmarks.%s\n' "$*"
  python -m "experiments.benchmarks.$1" "${@:2}"
}

{
  run speed
  run speed unsampled,longer,bayes dna
  run speed wpebls dna-small
  run learners
  run serving
  run analysis
  run whole_job
  run awkward
  run accuracy boost catboost
  taskset -c 0 python -m experiments.benchmarks.shapes
  run shared_fit noisy 1000000
  run shared_fit noisy 10000000 "boost(rounds=100, leaves=248, rate=0.3, bins=64)"
  run shared_fit classes 1000000 "boost(rounds=30)"
  run merging
  run scaling
  run ranks crowd build/scaling/chr19 --cap 2
  arbtree shard build/scaling/splice.csv -o build/scaling/splice
  run ranks crowd build/scaling/splice --cap 1 --learner 'boost(rounds=2)'
  run ranks start build/scaling/splice
  run streaming build/streaming numbers mixed dna
  run streaming build/streaming --megabytes 250 mixed 5000-columns 100000-categories
  run streaming build/streaming --megabytes 250 --shards 1024 mixed
  run genome.site_models
  run genome.scanning
  run genome.variants
  run genome.speed
  run genome.splice_sites bayes
  run genome.splice_sites --negatives 0.03 boost lightgbm 'composition | boost'
  run genome.splice_sites --negatives 0.03 --width 200 boost 'composition | boost'
  run search.promises
  run search.ablation 4 glass vehicle credit-g vowel
} | tee build/benchmarks.log
