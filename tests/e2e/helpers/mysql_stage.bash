# Stalls of stripped MariaDB and MySQL servers, which the scripts in mysql/ stage and judge. Needs
# mariadb.bash and mysql.bash. A SERVER is mariadb, mariadb-11.8, or a version of MySQL.
# shellcheck disable=SC2154 # the helpers set variables

# The root of Debian 13 sees the test's folder at the same path.
start_debian_13_mariadb() {
	local changes

	changes=$(mktemp -d "$BATS_TEST_TMPDIR/changes.XXX")
	export MARIADB_DIR=$PWD
	cp -r "$TARGETS/mariadb-data" data
	# shellcheck disable=SC2016 # for the inner shell
	background unshare --mount sh -c 'mkdir -p "$1/upper" "$1/work" "$1/root" &&
		mount -t overlay overlay -o "lowerdir=$0,upperdir=$1/upper,workdir=$1/work" "$1/root" &&
		root=$1/root && shift && mkdir -p "$root$PWD" && mount --bind "$PWD" "$root$PWD" &&
		for disk in disk below; do ! mountpoint -q $disk || mount --bind $disk "$root$PWD/$disk"; done &&
		mount --rbind /dev "$root/dev" && mkdir "$root/old" && cd "$root" && pivot_root . old &&
		exec /usr/sbin/mariadbd "$@"' \
		"$("$ROOT/tests/scripts/install-system" debian-13)" "$changes" --no-defaults --user=root \
		--datadir="$PWD/data" --tmpdir="$PWD" --socket="$PWD/socket" --skip-networking \
		--max-connections=2000 --innodb-log-file-size=4M --innodb-buffer-pool-size=16M "$@" \
		>server.log 2>&1 </dev/null
	MARIADB_PID=$!
	wait_until sql 'DO 1' 2>/dev/null || fail_with_server_log
}

# usage: start_server SERVER [OPTION...]   Sets and exports TARGET_PID.
start_server() {
	local options=(--innodb-flush-log-at-trx-commit=0 "${@:2}")

	case $1 in
	mariadb) start_mariadb "$PWD" "${options[@]}" ;;
	mariadb-11.8) start_debian_13_mariadb "${options[@]}" ;;
	*) require_mysql "$1" && start_stripped_mysql "$1" "$PWD" "${options[@]}" && MARIADB_PID=$MYSQL_PID ;;
	esac
	export TARGET_PID=$MARIADB_PID
}

# usage: start_small_server SERVER   It shows its metadata locks, and its core is small: gcore would
# write out the terabytes of addresses that MariaDB reserves for its buffer pool.
start_small_server() {
	MALLOC_ARENA_MAX=1 start_server "$1" --loose-innodb-buffer-pool-size-max=32M \
		--performance-schema=ON --performance-schema-digests-size=0 \
		--performance-schema-instrument=wait/lock/metadata/sql/mdl=ON
}

# usage: run_script NAME ARG...
run_script() {
	STACKPMP=$STACKPMP python3 -B "$ROOT/tests/e2e/helpers/mysql/$1.py" "${@:2}" 3>&-
}

# usage: check_scenes SERVER FIRST_SEED COUNT [--core]
check_scenes() {
	start_small_server "$1"
	run_script scenes "${@:2}"
}

# usage: mount_disk IMAGE FOLDER SIZE
mount_disk() {
	require_root
	mkdir "$2"
	truncate --size="$3" "$1"
	mkfs.ext4 -qF -m 0 "$1"
	mount -o loop "$1" "$2" || skip "cannot mount a loop device"
	DISKS=("$PWD/$2" "${DISKS[@]}")
}

# A thread that waits for a frozen disk cannot be ended.
end_stage() {
	local disk

	for disk in "${DISKS[@]}"; do
		fsfreeze --unfreeze "$disk" 2>/dev/null || true
	done
	common_teardown
	for disk in "${DISKS[@]}"; do
		umount --lazy "$disk"
	done
}

# usage: check_incident SERVER INCIDENT   Starts the server as that incident of verdicts.py needs it.
check_incident() {
	local options=(--server-id=1 --sync-binlog=0) pool=64M redo=8M

	case $2 in
	semi_sync | commit_delay)
		options+=(--log-bin=binlog)
		;;
	full_disk)
		require_root
		mkdir disk
		mount -t tmpfs -o size=8M none disk
		DISKS=("$PWD/disk")
		options+=(--log-bin="$PWD/disk/binlog" --binlog-format=ROW)
		;;
	slow_flush)
		# Writes reach the upper disk's cache, and only a flush waits for the frozen one below.
		mount_disk below.img below 64M
		mount_disk below/disk.img disk 16M
		options+=(--log-bin="$PWD/disk/binlog")
		;;
	no_free_pages | redo_log_space)
		mount_disk disk.img disk 128M
		[[ $2 == redo_log_space ]] || pool=8M redo=64M
		options+=(--innodb-buffer-pool-size="$pool")
		if [[ $1 == mariadb* ]]; then
			options+=(--innodb-log-file-size="$redo")
		else
			options+=(--innodb-redo-log-capacity="$redo" --innodb-directories="$PWD/disk")
		fi
		;;
	thread_pool)
		options+=(--thread-handling=pool-of-threads --thread-pool-size=1)
		;;
	esac
	start_server "$1" "${options[@]}"
	run_script verdicts "${@:2}"
}
