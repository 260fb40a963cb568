#!/bin/sh
# Runs a Railyard program under Slurm:
#
#   sbatch deploy/job.sbatch ./heat -size 4096
#
# Options given to sbatch beat those below.
#SBATCH --job-name=railyard
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --time=00:30:00

: "${1:?give the program and its arguments after the name of this script}"

# Settings in the environment reach every rank, for example:
# export RAILYARD_INTERFACES=ib0
# export RAILYARD_TLS=on

# Slurm lets the other ranks run on when one dies, unless it is told otherwise.
# Leave out --kill-on-bad-exit for a program that uses RAILYARD_RECOVER=continue.
exec srun --mpi=pmi2 --kill-on-bad-exit "$@"
