#!/bin/sh
# Slurm's Epilog: writes this node's report on the job. `gpukeel measure --merge` adds up a job's reports.
export PATH="${PATH:-}${PATH:+:}/usr/local/bin:/usr/bin:/bin"
folder=${GPUKEEL_REPORTS:-/var/log/gpukeel}
mkdir -p "$folder"
"${GPUKEEL:-gpukeel}" measure --stop "$SLURM_JOB_ID" -o "$folder/{job}.{host}.json" >/dev/null
exit 0
