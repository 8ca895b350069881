#!/bin/bash
# One training on several GPUs. With fer3dnet on the PATH, give it train's overrides:
#   sbatch tools/train.sbatch data=bu3dfe data.root=/data/BU-3DFE size=full
# Keep one task for each GPU. For more nodes, change only --nodes.
#SBATCH --job-name=fer3dnet
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --requeue

# A requeued job keeps its number, so it finds its folder and resumes.
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    fer3dnet train trainer=ddp "run_dir=runs/slurm-$SLURM_JOB_ID" "$@"
