#!/bin/sh
# Usage: sh while-leader CMD [ARG...]
#
# Runs CMD only while the `leader` file beside this script is valid, with LEASEHOLD_TOKEN set.
# CMD gets SIGTERM when leadership ends, SIGKILL a second before the file's time, and a fresh
# start in the next spell. If CMD exits by itself, so does this script, with the same code.
#
# CMD and a watchdog (this script again) each run in a session of their own. The watchdog keeps the
# deadline even if this process is killed or stopped; this process kills CMD if the watchdog dies.
#
# Every variable starts with wl_, because assigning to an exported name would change it for CMD.

# Seconds before the file's time at which renewals count as having stopped. The sidecar writes 2 here
# if its timings leave room, which gives CMD a second between SIGTERM and SIGKILL.
wl_margin=1

# How the watchdog ends.
wl_cmd_exited=0
wl_spell_ended=3

case $0 in
  */*) wl_file=${0%/*}/leader ;;
  *) wl_file=leader ;;
esac

say() {
  printf 'while-leader: %s\n' "$1" >&2
}

# Sets wl_now, wl_until and wl_token. Fails if the file is missing or malformed.
read_leader() {
  [ -f "$wl_file" ] && wl_now=$(date +%s) || return 1
  read -r wl_until wl_token wl_rest 2>/dev/null <"$wl_file" || return 1
  # A leading zero would be octal, and 13 digits are milliseconds, not seconds.
  case $wl_until in '' | 0* | *[!0-9]* | ?????????????*) return 1 ;; esac
  case $wl_token in '' | *[!0-9]*) return 1 ;; esac
}

overdue() {
  [ "$wl_now" -ge $((wl_until - wl_margin)) ]
}

# POSIX promises only whole seconds. Without fractions there is no short nap, and its callers spin.
nap() {
  # In the background, so that a signal cuts it short.
  if [ "$wl_fractions" = yes ]; then sleep 0.25 & else sleep 1 & fi
  wait $!
}

short_nap() {
  if [ "$wl_fractions" = yes ]; then sleep 0.1; fi
}

# Sets wl_groups to the live process groups in CMD's session: `timeout`, for one, starts its own.
find_groups() {
  wl_groups=
  if [ ! -r /proc/self/stat ]; then
    if kill -0 "-$wl_cmd" 2>/dev/null; then wl_groups=$wl_cmd; fi
    return
  fi
  for wl_stat in /proc/[0-9]*/stat; do
    read -r wl_rest 2>/dev/null <"$wl_stat" || continue
    # shellcheck disable=SC2086 # Split into state, parent, group and session.
    set -- ${wl_rest##*) }
    if [ "$1" != Z ] && { [ "$3" = "$wl_cmd" ] || [ "$4" = "$wl_cmd" ]; }; then
      case "$wl_groups " in *" $3 "*) ;; *) wl_groups="$wl_groups $3" ;; esac
    fi
  done
}

signal_cmd() {
  # Just after its start CMD has no group yet.
  kill "-$1" "-$wl_cmd" 2>/dev/null || kill "-$1" "$wl_cmd" 2>/dev/null
  find_groups
  for wl_group in $wl_groups; do
    [ "$wl_group" = "$wl_cmd" ] || kill "-$1" "-$wl_group" 2>/dev/null
  done
}

# Only once, because many programs take a second SIGTERM as an order to skip their clean-up.
terminate_cmd() {
  [ -n "$wl_terminated" ] || signal_cmd TERM
  wl_terminated=yes
}

# Follows renewals in wl_deadline until CMD exits or has to stop.
follow_spell() {
  # The file's time is rounded down, so at the tightest timings a healthy renewal lands just inside
  # the last second. It gets about 0.4 s: this many looks.
  if [ "$wl_fractions" = yes ]; then wl_patience=4; else wl_patience=200; fi
  [ "$wl_margin" = 1 ] || wl_patience=0
  wl_late=0
  while kill -0 "$wl_cmd"; do
    if ! kill -0 "$wl_wrapper" || ! read_leader || [ "$wl_token" != "$wl_spell" ]; then
      return "$wl_spell_ended"
    fi
    wl_deadline=$wl_until
    [ "$wl_now" -lt "$wl_deadline" ] || return "$wl_spell_ended"
    [ -z "$wl_stopping" ] || terminate_cmd
    if overdue; then wl_late=$((wl_late + 1)); else wl_late=0; fi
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
  while wl_now=$(date +%s) && [ "$wl_now" -lt $((wl_deadline - 1)) ]; do
    find_groups
    [ -n "$wl_groups" ] || break
    if [ $((wl_deadline - wl_now)) -gt 2 ]; then nap; else short_nap; fi
  done
  signal_cmd KILL
}

# It prints nothing: a full log pipe must not hold up the SIGKILL.
watchdog() {
  wl_wrapper=$1 wl_cmd=$2 wl_spell=$3 wl_deadline=$4 wl_fractions=$5
  trap 'wl_stopping=yes' TERM
  follow_spell
  wl_outcome=$?
  end_cmd
  exit "$wl_outcome"
}

# Starts a command in the background, in a process group of its own, and with this script's stdin.
detach() {
  if command -v setsid >/dev/null; then
    { setsid "$@" <&9 9<&- & } 9<&0
  else
    # Only bash has job control without a terminal. It makes a group, but no session.
    set -m
    { "$@" <&9 9<&- & } 9<&0
    set +m
  fi
}

# Runs CMD for one spell. Returns if it should run again in the next one.
run_spell() {
  export LEASEHOLD_TOKEN="$wl_token"
  # shellcheck disable=SC2016 # The inner shell expands it, so that setsid never parses CMD.
  detach sh -c 'exec "$@"' while-leader "$@"
  wl_cmd=$!
  detach sh "$0" --watchdog "$$" "$wl_cmd" "$wl_token" "$wl_until" "$wl_fractions" </dev/null >/dev/null 2>&1
  wl_watchdog=$!
  [ -z "$wl_stopping" ] || stop
  say "leading with token $wl_token: started $1"

  wait "$wl_watchdog" 2>/dev/null
  wl_outcome=$?
  # A trapped signal cuts `wait` short.
  while [ -n "$wl_stopping" ] && kill -0 "$wl_watchdog" 2>/dev/null; do wait "$wl_watchdog" 2>/dev/null; done
  wl_watchdog=
  signal_cmd KILL
  wait "$wl_cmd" 2>/dev/null
  wl_code=$?

  if [ -n "$wl_stopping" ] || [ "$wl_outcome" = "$wl_cmd_exited" ]; then exit "$wl_code"; fi
  if [ "$wl_outcome" != "$wl_spell_ended" ]; then
    say "the watchdog died with code $wl_outcome: killed $1"
    exit 1
  fi
  say "no longer leading: stopped $1"
}

stop() {
  wl_stopping=yes
  [ -z "$wl_watchdog" ] || kill -TERM "$wl_watchdog" 2>/dev/null
}

refuse() {
  say "$2"
  exit "$1"
}

wl_stopping='' wl_terminated='' wl_watchdog=''

case ${1-} in
  --watchdog) shift && watchdog "$@" ;;
  --) shift ;;
esac

# Fail now rather than on the day that this pod first leads.
[ $# -gt 0 ] || refuse 2 "no command given; usage: sh $0 CMD [ARG...]"
for wl_needed in date sleep sh "$1"; do
  command -v -- "$wl_needed" >/dev/null || refuse 127 "$wl_needed: command not found"
done
if ! command -v setsid >/dev/null && [ -z "${BASH_VERSION-}" ]; then
  refuse 2 'cannot start a process group: install setsid (util-linux or busybox), or run this script with bash'
fi

# A shell starts background commands with SIGINT and SIGQUIT ignored, so all four become SIGTERM.
trap stop TERM INT HUP QUIT
if sleep 0.01 2>/dev/null; then wl_fractions=yes; else wl_fractions=no; fi
# A closed stdin cannot be passed on.
(exec 9<&0) 2>/dev/null || exec </dev/null

while [ -z "$wl_stopping" ]; do
  if read_leader && ! overdue; then run_spell "$@"; else nap; fi
done
exit 0
