#!/bin/sh
# Usage: while-leader CMD [ARG...]
#
# Runs CMD only while the `leader` file beside this script is valid, with LEASEHOLD_TOKEN set, and
# LEASEHOLD_SHARD if the file names a shard. CMD gets SIGTERM when leadership ends, SIGKILL a second
# before the file's time, and a fresh start in the next spell. If CMD exits by itself, so does this
# script, with the same code.
#
# CMD and a watchdog (this script again) each run in a session of their own. The watchdog keeps the
# deadline even if this process is killed or stopped; this process kills CMD if the watchdog dies.

# shellcheck source-path=SCRIPTDIR
. ./common.sh

# Seconds before the file's time at which renewals count as having stopped. The sidecar writes 2 here
# if its timings leave room, which gives CMD a second between SIGTERM and SIGKILL.
wl_margin=1

# How the watchdog ends.
wl_cmd_exited=0
wl_spell_ended=3
wl_out_of_reach=4

overdue() {
  [ "$wl_now" -ge $((wl_until - wl_margin)) ]
}

# Only once, because many programs take a second SIGTERM as an order to skip their clean-up.
terminate_cmd() {
  [ -n "$wl_terminated" ] || signal_cmd TERM
  wl_terminated=yes
}

# At most once a second, since CMD may have many threads.
check_reach() {
  [ "$wl_now" != "$wl_checked" ] || return 0
  wl_checked=$wl_now
  if out_of_reach; then exit "$wl_out_of_reach"; fi
}

spell_goes_on() {
  kill -0 "$wl_wrapper" && read_leader && [ "$wl_token $wl_shard" = "$wl_spell" ] || return 1
  wl_deadline=$wl_until
  [ "$wl_now" -lt "$wl_deadline" ]
}

# Follows renewals in wl_deadline until CMD exits or has to stop.
follow_spell() {
  # The file's time is rounded down, so at the tightest timings a healthy renewal lands just inside
  # the last second. It gets about 0.4 s: this many looks.
  if [ "$wl_fractions" = yes ]; then wl_patience=4; else wl_patience=200; fi
  [ "$wl_margin" = 1 ] || wl_patience=0
  wl_late=0
  while kill -0 "$wl_cmd"; do
    spell_goes_on || return "$wl_spell_ended"
    [ -z "$wl_stopping" ] || terminate_cmd
    if overdue; then wl_late=$((wl_late + 1)); else wl_late=0 && check_reach; fi
    if [ "$wl_late" -gt "$wl_patience" ]; then
      terminate_cmd
      short_nap
      return "$wl_spell_ended"
    elif [ "$wl_late" -gt 0 ]; then
      short_nap
    elif [ "$wl_fractions" = yes ] && { [ -n "$wl_terminated" ] || [ $((wl_deadline - wl_now)) -le 2 ]; }; then
      short_nap
    else
      nap
    fi
  done
  return "$wl_cmd_exited"
}

# Gives CMD and whatever it started until a second before the deadline.
end_cmd() {
  terminate_cmd
  wl_checked=
  while read_clock && [ "$wl_now" -lt $((wl_deadline - 1)) ]; do
    check_reach
    find_groups
    [ -n "$wl_groups" ] || break
    if [ $((wl_deadline - wl_now)) -gt 2 ]; then nap; else short_nap; fi
  done
}

# CMD may use up the container's processes, and bash then retries a fork for many seconds. So a shell
# that can, as bash and busybox do, waits on a pipe that stays empty. Any other exits when a fork fails.
# shellcheck disable=SC3045,SC2317 # The condition tries `read -t`, and the naps call doze.
doze_without_forking() {
  if [ -p /proc/self/fd/0 ] && (exec 8<>/proc/self/fd/0) && echo | read -r -t 9.5 wl_rest; then
    exec 8<>/proc/self/fd/0
    wl_fractions=yes
    doze() { read -r -t "$1" wl_rest <&8; }
  fi
}

# It prints nothing: a full log pipe must not hold up the SIGKILL.
# A wrapper of an earlier release may start it, so new arguments go at the end.
watchdog() {
  wl_wrapper=$1 wl_cmd=$2 wl_spell="$3 ${6-}" wl_deadline=$4 wl_fractions=$5 wl_checked=''
  trap 'wl_stopping=yes' TERM
  trap 'signal_cmd KILL' EXIT
  choose_clock
  doze_without_forking
  spell_goes_on || exit "$wl_spell_ended"
  signal_cmd CONT
  follow_spell
  wl_outcome=$?
  end_cmd
  exit "$wl_outcome"
}

start_watchdog() {
  job_control -m
  : | become_detached_shell "$0" --watchdog "$$" "$wl_cmd" "$wl_token" "$wl_until" "$wl_fractions" "$wl_shard" \
    >/dev/null 2>&1 &
  wl_watchdog=$!
  job_control +m
}

# Runs CMD for one spell. Returns if it should run again in the next one.
run_spell() {
  export_spell
  start_cmd "$@"
  # Until the watchdog is ready, which may be never if there is no process to spare.
  signal_first_group STOP
  start_watchdog
  [ -z "$wl_stopping" ] || stop
  say "leading with token $wl_token${wl_shard:+ for shard $wl_shard}: started $1"

  wait "$wl_watchdog" 2>/dev/null
  wl_outcome=$?
  # A trapped signal cuts `wait` short.
  while [ -n "$wl_stopping" ] && kill -0 "$wl_watchdog" 2>/dev/null; do
    wait "$wl_watchdog" 2>/dev/null
    wl_outcome=$?
  done
  wl_watchdog=
  signal_cmd KILL
  if [ "$wl_outcome" = "$wl_out_of_reach" ] || out_of_reach; then refuse_out_of_reach "$1"; fi
  wait "$wl_cmd" 2>/dev/null
  wl_code=$?

  if [ -n "$wl_stopping" ] || [ "$wl_outcome" = "$wl_cmd_exited" ]; then exit "$wl_code"; fi
  [ "$wl_outcome" = "$wl_spell_ended" ] ||
    refuse 1 "the watchdog died with code $wl_outcome, perhaps for lack of memory or processes: killed $1"
  say "no longer leading: stopped $1"
}

stop() {
  wl_stopping=yes
  [ -z "$wl_watchdog" ] || kill -TERM "$wl_watchdog" 2>/dev/null
}

wl_stopping='' wl_terminated='' wl_watchdog=''

case ${1-} in
  --watchdog) shift && watchdog "$@" ;;
  --) shift ;;
esac

[ $# -gt 0 ] || refuse 2 "no command given; usage: $0 CMD [ARG...]"
prepare "$1"

# A shell starts background commands with SIGINT and SIGQUIT ignored, so all four become SIGTERM.
trap stop TERM INT HUP QUIT
# A closed stdin cannot be passed on.
(exec 9<&0) 2>/dev/null || exec </dev/null

while [ -z "$wl_stopping" ]; do
  if read_leader && ! overdue; then run_spell "$@"; else nap; fi
done
exit 0
