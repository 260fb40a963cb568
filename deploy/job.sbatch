#!/bin/sh
# Runs a Railyard program under Slurm:
#
#   sbatch deploy/job.sbatch ./heat -size 4096
#
# A program that takes checkpoints saves shortly before the time limit, and is queued
# again until it has finished. One that has been halted or cancelled is not.
#
# With RAILYARD_RECOVER=replay or restart, it outlives a rank that dies. That needs the
# railyard command in PATH on every node.
#
# Options given to sbatch beat those below. Give --signal more time if a step, a save and
# its flush may take longer than a minute.
#SBATCH --job-name=railyard
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --time=00:30:00
#SBATCH --signal=TERM@60
#SBATCH --requeue
#SBATCH --open-mode=append

: "${1:?give the program and its arguments after the name of this script}"

# Settings in the environment reach every rank, for example:
# export RAILYARD_CKPT_DIR=$PWD/ckpt RAILYARD_CKPT_INTERVAL=10m
# export RAILYARD_RECOVER=replay
# export RAILYARD_INTERFACES=ib0
# export RAILYARD_TLS=off # on a network that you trust

# At the limit itself Slurm sends this shell SIGTERM too, and it must outlive that.
trap : TERM

case $RAILYARD_RECOVER in
replay | restart)
	# Slurm replaces no task, so each node gets one launcher, which has all of the job's
	# CPUs there and starts the ranks itself.
	unset SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK
	srun --mpi=pmi2 --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpu-bind=none \
		railyard run -n "$SLURM_NTASKS" "$@"
	;;
*)
	# Slurm lets the other ranks run on when one dies, unless it is told otherwise.
	# Leave out --kill-on-bad-exit for a program that uses RAILYARD_RECOVER=continue.
	srun --mpi=pmi2 --kill-on-bad-exit "$@"
	;;
esac
code=$?

# 75 says that the job has saved and stopped. So does one that is being cancelled.
case "$code $(squeue --noheader --jobs "$SLURM_JOB_ID" --format '%T %r')" in
"75 COMPLETING TimeLimit") scontrol requeue "$SLURM_JOB_ID" ;;
"75 COMPLETING "* | "75 CANCELLED "*) ;;
"75 "*) scontrol requeue "$SLURM_JOB_ID" ;;
esac
exit "$code"
