#!/bin/bash
# Installs the last commit from a git URL and from the archive. With each, the user `nobody` builds and runs a CUDA
# program, away from the checkout. Needs root, and an nvcc and a device that this user can reach.
#
# usage: check-install.sh NVCC [WRAPPER]     WRAPPER starts a command with the device's driver, as on-intel does
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
nvcc=$1 wrapper=${2:-env}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo install --locked --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)" --root "$scratch/git" ptx2spv
mkdir "$scratch/archive" "$scratch/home"
tar --strip-components=1 -xf "$("$root/scripts/package.sh")" -C "$scratch/archive"
cp "$root"/cuda/tests/programs/{check.h,thrust.cu} "$scratch/home"
chmod 755 "$scratch"
chown nobody "$scratch/home"

cd "$scratch/home"
for installation in git archive; do
    run=(setpriv --reuid=nobody --regid=nogroup --clear-groups env -i HOME="$PWD" PATH=/usr/bin:/bin "$wrapper")
    "${run[@]}" "$scratch/$installation/bin/ptx2spv" exec -- "$nvcc" thrust.cu -o "$installation"
    "${run[@]}" "$scratch/$installation/bin/ptx2spv" exec -- "./$installation"
    echo "$installation: passed"
done
