#!/bin/bash
# Runs heat so that it outlives a lost node, and resumes from disk when it is requeued:
#   sbatch heat.sbatch ./heat --spares 2 --directory checkpoints
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=2
#SBATCH --time=10
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
# A minute before the time limit, the ranks get the signal that forces a checkpoint on disk.
#SBATCH --signal=USR1@60

exec mpiexec "$@"
