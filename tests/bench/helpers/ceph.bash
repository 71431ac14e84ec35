# A Ceph monitor of our own, alone in its cluster and reachable on loopback only.

# usage: start_ceph_mon DIRECTORY   Sets CEPH_PID, and CEPH_CONF for its clients.
start_ceph_mon() {
	local fsid port=$((20000 + RANDOM % 10000))

	fsid=$(</proc/sys/kernel/random/uuid)
	export CEPH_CONF=$1/ceph.conf
	cat >"$CEPH_CONF" <<-END
		[global]
		fsid = $fsid
		mon host = [v2:127.0.0.1:$port]
		public addr = v2:127.0.0.1:$port
		auth cluster required = none
		auth service required = none
		auth client required = none
		mon data = $1/mon
		run dir = $1
		crash dir = $1/crash
		keyring = $1/keyring
		log file = $1/ceph.log
		mon cluster log file = $1/cluster.log
		mon data avail crit = 0
	END
	monmaptool --create --fsid "$fsid" --addv a "[v2:127.0.0.1:$port]" "$1/monmap" >/dev/null
	ceph-mon -c "$CEPH_CONF" --mkfs -i a --monmap "$1/monmap" >/dev/null
	background ceph-mon -c "$CEPH_CONF" -f -i a >"$1/ceph.out" 2>&1 </dev/null
	# shellcheck disable=SC2034
	CEPH_PID=$!
	ceph --connect-timeout 60 health >/dev/null
}

# Starts a client that sends commands without a pause.
keep_ceph_busy() {
	background /usr/bin/python3 -c '
import itertools, json, os, rados
cluster = rados.Rados(conffile=os.environ["CEPH_CONF"])
cluster.connect()
print("ready", flush=True)
for prefix in itertools.cycle(["status", "report", "osd dump", "mon dump", "osd crush dump"]):
    cluster.mon_command(json.dumps({"prefix": prefix, "format": "json-pretty"}), b"")
' >client.log </dev/null
	wait_until grep -q ready client.log
}
