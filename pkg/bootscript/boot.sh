set -fu
work=$(mktemp -d) && cd "$work" || exit 1
trap 'rm -rf "$work"' EXIT
package=agent/v1/package/$(dpkg --print-architecture)

get() { curl -fsS --connect-timeout 5 --max-time 300 "$@"; }

fetch() {
	for server in $servers; do
		# The pin vouches for the CA, and the CA for all that follows.
		get -k -o fetched.crt "$server/agent/v1/ca/$pin" &&
			echo "$pin  fetched.crt" | sha256sum -c --quiet && mv fetched.crt ca.crt &&
			get --cacert ca.crt -o agent.sha256 "$server/$package.sha256" -o agent.deb "$server/$package.deb" &&
			echo "$(cat agent.sha256)  agent.deb" | sha256sum -c --quiet && return
	done
	return 1
}

join() { DROVER_JOIN_TOKEN=$token drover-agent join --server "$(echo "$servers" | tr ' ' ,)" --ca-pin "$pin" --no-wait; }

# Runs a step up to $2 times, and tells the coordinator why it fails.
step() {
	name=$1 tries=$2
	shift 2
	until "$@" >log 2>&1; do
		{ echo "$name"; tail -n 5 log; } | tee report >&2
		[ -f ca.crt ] && echo "Authorization: Bearer $token" |
			get --cacert ca.crt -H @- --data-binary @report "$server/agent/v1/boot-report"
		[ $((tries -= 1)) -gt 0 ] || exit 1
		sleep 3
	done
}

step 'downloading the agent' 200 fetch
# First-boot upgrades can hold dpkg's lock for minutes.
step 'installing the agent' 200 dpkg -i agent.deb
step 'joining' 1 join
