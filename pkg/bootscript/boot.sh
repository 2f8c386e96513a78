set -fu
ran=
case $0:$# in
*/boothooks/*:0)
	# cloud-init runs a boothook at every boot, as soon as there is a network, and holds up the boot meanwhile.
	[ ! -e "$0.ran" ] || exit 0
	after=systemd-journald.socket
	command -v curl >/dev/null || after=cloud-config.service
	exec systemd-run --quiet --no-block --unit drover-join -p DefaultDependencies=no -p After=$after \
		-p Conflicts=shutdown.target -p Before=shutdown.target -p StandardOutput=journal+console /bin/sh "$0" now
	;;
*/boothooks/*) ran=$0.ran ;;
esac
export LC_ALL=C DEBIAN_FRONTEND=noninteractive
# Not in /tmp, from which many hosts run nothing.
work=$(mktemp -d /var/lib/drover-join.XXXXXX) && cd "$work" || exit 1
trap 'rm -rf "$work"; [ -z "$ran" ] || : >"$ran"' EXIT
# A run that a reboot cuts short does not count.
trap 'ran= && exit 1' HUP INT TERM PIPE
package=agent/v1/package/$(dpkg --print-architecture) || { echo 'this host has no dpkg: use Ubuntu or Debian' && exit 1; }
state=/var/lib/drover-agent

get() { curl -fsS --connect-timeout 5 --max-time 300 "$@"; }

get_curl() { apt-get -q update && apt-get -qy install --no-install-recommends curl; }

trust() {
	for server in $servers; do
		# The pin vouches for the CA, and the CA for all that follows.
		get -k -o fetched.crt "$server/agent/v1/ca/$pin" &&
			echo "$pin  fetched.crt" | sha256sum -c --quiet && mv fetched.crt ca.crt && return
	done
	return 1
}

fetch() {
	trust && get --cacert ca.crt -o agent.sha256 "$server/$package.sha256" -o agent.deb "$server/$package.deb" &&
		echo "$(cat agent.sha256)  agent.deb" | sha256sum -c --quiet
}

join() { DROVER_JOIN_TOKEN=$token "$@" --server "$(echo "$servers" | tr ' ' ,)" --ca-pin "$pin" --skip-check "$skip"; }

check() { dpkg-deb -x agent.deb unpacked && join unpacked/usr/bin/drover-agent join --check; }

# The mark has an uninstall remove the package too.
install() { mkdir -p -m 700 $state && : >$state/installed-by-script && dpkg -i agent.deb; }

tell() {
	[ -f ca.crt ] && [ -z "$attended" ] && echo "Authorization: Bearer $token" |
		get --cacert ca.crt -H @- --data-binary @report "$server/agent/v1/boot-report" 2>/dev/null
}

# Runs a step up to $2 times, and tells the coordinator why it fails.
step() {
	name=$1 tries=$2 waits=300
	shift 2
	echo "$name"
	until "$@" >log 2>&1; do
		# First-boot upgrades can hold dpkg's lock for minutes.
		if grep -Eq 'locked by|Could not get lock' log && [ $((waits -= 1)) -gt 0 ]; then
			[ $waits = 299 ] && echo 'waiting for the package lock' | tee report && tell
			# Writing ends a script whose operator has hung up.
			[ -z "$attended" ] || echo
		else
			{ echo "$name" && tail -n 12 log; } >report
			tell
			[ $((tries -= 1)) -gt 0 ] || { tail -n 12 log | sed 's/^/error: /' && exit 1; }
		fi
		sleep 3
	done
}

while [ -n "$attended" ] && [ "$(systemctl is-active drover-uninstall)" = activating ]; do sleep 1; done
patience=${attended:+3}
command -v curl >/dev/null || step 'installing curl' 3 get_curl
if [ "$(dpkg-query -W -f '${Status}' drover-agent 2>/dev/null)" = 'install ok installed' ]; then
	step 'reaching the coordinator' "${patience:-200}" trust
else
	step 'downloading the agent' "${patience:-200}" fetch
	[ -z "$attended" ] || step 'checking the host' 1 check
	step 'installing the agent' 2 install
fi
# By then cloud-init has named the host, and set up its disks and swap.
[ -z "$ran" ] || systemctl start network-online.target
step 'joining' 1 join drover-agent join --no-wait
cat log
