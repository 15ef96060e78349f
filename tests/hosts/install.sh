#!/usr/bin/env bash
# Installs Debian's Slurm and Open MPI, unless they are there.
set -euo pipefail

packages=(slurm-wlm openmpi-bin libpmix-dev iproute2)  # Slurm's PMIx plug-in loads a name that only -dev has
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  dpkg --status slurm-client >/dev/null 2>&1 && had_slurm=yes || had_slurm=
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${packages[@]}"
  if [ -z "$had_slurm" ] && [ -d /run/systemd/system ]; then  # the tests start daemons of their own
    systemctl disable --now slurmctld slurmd munge
  fi
fi
