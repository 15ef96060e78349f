#!/usr/bin/env bash
# Runs a command on a small cluster inside this machine: two hosts, each a network namespace, under one Slurm.
# The first also has a Grid Engine.
# Needs root. The hosts reach only each other, and all that is started here ends with the command.
set -euo pipefail

if [ $$ != 1 ]; then  # as the first process of a new PID namespace, this script takes the rest with it
  exec unshare --pid --fork --kill-child --mount-proc --net --uts "$0" "$@"
fi

mount -t tmpfs none /run  # Slurm's state and the namespaces' names thus vanish too
mount -t tmpfs none /dev/shm  # Open MPI names its files by host and process, which repeat from run to run
mkdir -p /run/slurm/{state,node1,node2} /run/{netns,small,frozen}
mount -t tmpfs -o size=1m none /run/small  # a disk to fill
mount -t tmpfs -o ro none /run/frozen  # one that even root cannot write to
printf '%s\n' '127.0.0.1 localhost' '192.0.2.1 node1' '192.0.2.2 node2' >/run/hosts
mount --bind /run/hosts /etc/hosts

hostname node1
ip netns attach node1 $$
ip netns add node2
ip link add eth0 type veth peer name eth0 netns node2
for host in 1 2; do
  ip -n node$host address add 192.0.2.$host/24 dev eth0
  ip -n node$host link set eth0 up
  ip -n node$host link set lo up
done
for host in node1 node2; do  # MPI passes over a link that is not yet running
  until ip -n $host link show eth0 | grep -q 'state UP'; do sleep 0.05; done
done

# Stands in for ssh: `on HOST COMMAND`. A host has its own name, devices, shared memory and /run/local.
for host in node1 node2; do
  ip netns exec $host unshare --uts --ipc sh -ec \
    "hostname $host; mount -t tmpfs none /dev/shm; mkdir -p /run/local; mount -t tmpfs none /run/local
     echo \$\$ >/run/$host.pid; exec sleep infinity" &
  until [ -s /run/$host.pid ]; do sleep 0.05; done
done
mkdir /run/bin
cat >/run/bin/on <<'END'
#!/bin/sh
[ "$1" = -x ] && shift
host=$1; shift
exec nsenter --target "$(cat "/run/$host.pid")" --net --uts --ipc --mount --wdns="$PWD" sh -c "$*"
END
chmod +x /run/bin/on
export PATH=/run/bin:$PATH SLURM_CONF=/run/slurm/slurm.conf ARBTREE_HOSTS=node1,node2
export OMPI_MCA_orte_tmpdir_base=/run OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

cat >$SLURM_CONF <<'END'
ClusterName=test
SlurmctldHost=node1
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
SlurmctldPidFile=/run/slurm/controller.pid
SlurmdPidFile=/run/slurm/%n.pid
SlurmctldLogFile=/run/slurm/controller.log
SlurmdLogFile=/run/slurm/%n.log
TmpFS=/run/local
NodeName=node[1-2] CPUs=4 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES State=UP
END
echo CgroupPlugin=cgroup/v1 >/run/slurm/cgroup.conf  # slurmd would look for cgroups, and the hosts have none
slurmctld
on node1 slurmd
on node2 slurmd
timeout 30 sh -c 'until [ "$(sinfo -h -t idle -o %D)" = 2 ]; do sleep 0.2; done' || {
  tail /run/slurm/*.log >&2
  exit 1
}
. "$(dirname "$0")/grid_engine.sh"
"$@"
