#!/bin/bash
# Installs conda-forge's CUDA build of PyTorch, and what tests/pytorch needs. It takes micromamba and 10 GB of disk.
#
# usage: setup-pytorch.sh [FOLDER]     the default is target/pytorch
set -euo pipefail
folder=$(realpath -m "${1:-$(dirname "$0")/../target/pytorch}")

# The override stands for NVIDIA's driver, without which the solver refuses this build. Triton needs cuda.h.
[ -d "$folder/conda-meta" ] || CONDA_OVERRIDE_CUDA=12.9 micromamba create -qy -p "$folder" \
    --override-channels -c conda-forge 'pytorch=2.10.0=cuda129*' cuda-cudart-dev numpy pip
"$folder/bin/python" -m pip install -q transformers==5.27.1 expecttest==0.3.0 pytest==9.2.0
