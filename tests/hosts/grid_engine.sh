# Sourced by start.sh: starts a Grid Engine with one queue on node1.
mount -t overlay -o lowerdir=/var/cache/arbtree-tests/gridengine/usr:/usr none /usr  # only in this namespace
export SGE_ROOT=/run/sge SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445
programs=/usr/lib/gridengine shared=/usr/share/gridengine common=$SGE_ROOT/default/common
mkdir -p $common $SGE_ROOT/{bin,lib,utilbin,qmaster/job_scripts,execd}
for folder in bin lib utilbin; do ln -s $programs $SGE_ROOT/$folder/"$($shared/util/arch)"; done

echo node1 >$common/act_qmaster
sed -E "s|^(admin_user +).*|\1none|; s|berkeleydb|classic|; s|libspoolb|libspoolc|
        s|^(spooling_params +).*|\1$common;$SGE_ROOT/qmaster|; s|^(binary_path +).*|\1$SGE_ROOT/bin|
        s|/var/spool/gridengine|$SGE_ROOT|" $shared/default-bootstrap >$common/bootstrap
sed -E "s|^(min_[ug]id +).*|\10|; s|^(mailer +).*|\1/bin/true|; s|^(login_shells +).*|\1none|
        s|^(load_report_time +).*|\100:00:02|; s|/var/spool/gridengine|$SGE_ROOT|" \
  $shared/default-configuration >$SGE_ROOT/global
(
  export LD_LIBRARY_PATH=$programs PATH=$programs:$PATH
  spoolinit classic libspoolc "$common;$SGE_ROOT/qmaster" init
  spooldefaults.bin configuration $SGE_ROOT/global
  spooldefaults.bin complexes $shared/util/resources/centry
  spooldefaults.bin usersets $shared/util/resources/usersets
  spooldefaults.bin managers root
  sge_qmaster
  timeout 30 sh -c 'until qconf -sh; do sleep 0.2; done'
  qconf -as node1
  qconf -ssconf | sed -E 's|^(schedule_interval +).*|\10:0:1|' >$SGE_ROOT/scheduler
  qconf -Msconf $SGE_ROOT/scheduler
  sge_execd
  printf '%s %s\n' pe_name ranks slots 4 user_lists NONE xuser_lists NONE start_proc_args NONE stop_proc_args NONE \
    allocation_rule '$pe_slots' control_slaves FALSE job_is_first_task TRUE urgency_slots min \
    accounting_summary FALSE qsort_args NONE >$SGE_ROOT/environment
  qconf -Ap $SGE_ROOT/environment
  qconf -sq | sed -E 's|^(qname +).*|\1main|; s|^(hostlist +).*|\1node1|; s|^(slots +).*|\14|
    s|^(load_thresholds +).*|\1NONE|; s|^(pe_list +).*|\1ranks|; s|^(shell +).*|\1/bin/sh|' >$SGE_ROOT/queue
  qconf -Aq $SGE_ROOT/queue
  timeout 60 sh -c 'until qsub -sync y -b y -j y -o /dev/null true; do sleep 0.5; done'
) >$SGE_ROOT/start.log 2>&1
