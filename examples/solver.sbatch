#!/bin/bash
# Runs a program so that it outlives lost ranks and lost nodes:  sbatch solver.sbatch ./solver
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=2
#SBATCH --time=10
# Without this, Slurm ends the whole allocation when one of its nodes fails.
#SBATCH --no-kill

# mpiexec takes the job's size from the allocation and starts it through srun. Unlike srun, it
# gives a true exit status after a failure, and does not wait for a lost node.
exec mpiexec "$@"
