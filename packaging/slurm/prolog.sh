#!/bin/sh
# Slurm's Prolog: starts a meter for the job. A prolog that fails drains the node, so this one never does.
# SLURM_JOB_GPUS counts device files, not gpukeel's GPUs, so the meter covers the whole node.
export PATH="${PATH:-}${PATH:+:}/usr/local/bin:/usr/bin:/bin"
"${GPUKEEL:-gpukeel}" measure --start "$SLURM_JOB_ID" </dev/null >/dev/null
exit 0
