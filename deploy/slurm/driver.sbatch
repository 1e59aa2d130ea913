#!/bin/bash
# Runs a Veduta command as a job, which submits the workers' jobs. With Veduta's environment active:
#
#     sbatch driver.sbatch cluster.yaml index /shared/photos /shared/photos.zarr
#
# If it runs out of time, submit it again: index and gram resume.
#SBATCH --job-name=veduta-driver
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=24:00:00
#SBATCH --signal=B:TERM@120
set -euo pipefail

cluster=$1
shift
# The workers' jobs would inherit this job's allocation.
unset SLURM_CPUS_PER_TASK SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU
exec veduta "$@" --cluster "$cluster"
