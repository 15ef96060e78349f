#!/usr/bin/env bash
# Installs Debian's Slurm and Open MPI, and unpacks its Grid Engine, unless they are there.
set -euo pipefail

packages=(slurm-wlm openmpi-bin libpmix-dev iproute2)  # Slurm's PMIx plug-in loads a name that only -dev has
packages+=(libjemalloc2 libdb5.3 libtirpc3)  # for Grid Engine
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  dpkg --status slurm-client >/dev/null 2>&1 && had_slurm=yes || had_slurm=
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${packages[@]}"
  if [ -z "$had_slurm" ] && [ -d /run/systemd/system ]; then  # the tests start daemons of their own
    systemctl disable --now slurmctld slurmd munge
  fi
fi

unpacked=/var/cache/arbtree-tests/gridengine  # installing it would bring a mail server
if [ ! -d $unpacked/usr ]; then
  mkdir -p $unpacked && cd $unpacked
  apt-get download gridengine-{common,client,exec,master}
  for package in *.deb; do dpkg --extract "$package" .; done
fi
