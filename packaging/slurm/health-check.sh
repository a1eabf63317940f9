#!/bin/sh
# Slurm's HealthCheckProgram. It drains the node for the faults listed here, and for fewer GPUs than
# `expected`. Advice, other faults and a check that fails drain nothing, and it never resumes a node.
export PATH="${PATH:-}${PATH:+:}/usr/local/bin:/usr/bin:/bin"
drain_for=${GPUKEEL_DRAIN_FOR:-ecc-errors fabric-link-down gpu-not-responding pcie-link-degraded}
expected=${GPUKEEL_EXPECT_GPUS:-0}

faults() {
  series=$("${GPUKEEL:-gpukeel}" serve --once) || return 0
  for id in $drain_for; do
    case $series in
      *"gpukeel_doctor_finding{id=\"$id\",severity=\"fault\"} 1"*) echo "$id" ;;
    esac
  done
  found=$(printf '%s\n' "$series" | sed -n 's/^gpukeel_gpus_with_driver //p')
  [ "${found:-$expected}" -ge "$expected" ] || echo gpu-missing
}

first=$(faults)
[ -n "$first" ] || exit 0
# One slow read or a routine reset is over by then.
sleep "${GPUKEEL_CONFIRM_SECONDS:-15}"
reasons=$(faults | grep -Fx "$first" | paste -sd ' ' -)
[ -n "$reasons" ] || exit 0
"${SCONTROL:-scontrol}" update "NodeName=${SLURMD_NODENAME:-$(hostname -s)}" State=DRAIN "Reason=gpukeel: $reasons"
