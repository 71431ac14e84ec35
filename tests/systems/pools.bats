#!/usr/bin/env bats
# The shipped rules on real programs: an idle one has only idle threads, and a busy one shows its work.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and $output anew in each test

load ../e2e/helpers/common
load ../e2e/helpers/pools

needs_own_pids

installed() {
	"$ROOT/tests/scripts/install-servers" --where "$1"
}

@test "tokio and rayon" {
	start_target "$TARGETS/other/pools"
	assert_all_idle
	start_target --awake 1 "$TARGETS/other/pools" stalled
	wait_until brief_shows 'waiting [^<]*pools::debit < pools::main'
	assert_matches "$output" '1 busy +([^<]*< )?pools::audit < pools::report'
	assert_matches "$output" '1 waiting [^<]*< pools::report'
	assert_active 3
}

mongo() {
	python3 "$ROOT/tests/e2e/helpers/mongo_command.py" m.sock "$@"
}

check_mongodb() {
	mkdir data
	use_private_network
	background "$(installed "mongodb-$1")/bin/mongod" --dbpath data --bind_ip "$PWD/m.sock" \
		--nounixsocket --logpath log
	TARGET_PID=$!
	wait_until mongo '{"ping": 1}' 2>/dev/null
	background python3 "$ROOT/tests/e2e/helpers/mongo_command.py" m.sock '{"ping": 1}' stay
	wait_until brief_shows '1 idle connection'
	assert_all_idle

	mongo '{"fsync": 1, "lock": true}'
	# shellcheck disable=SC2016 # it is MongoDB's dollar
	background python3 "$ROOT/tests/e2e/helpers/mongo_command.py" m.sock \
		'{"insert": "t", "documents": [{"a": 1}], "$db": "shop"}'
	wait_until brief_shows 'waiting [^<]*mongo::Locker[A-Za-z]*::lockGlobal'
	expect_status 0 stackpmp why -p "$TARGET_PID"
	refute_matches "$output$stderr" "$DATABASE_WORDS"
}

@test "MongoDB 6.0" {
	check_mongodb 6.0
}

@test "MongoDB 8.0" {
	check_mongodb 8.0
}

redis() {
	"$REDIS/usr/bin/redis-cli" -s r.sock "$@"
}

@test "Redis" {
	REDIS=$(installed redis)
	export LD_LIBRARY_PATH=$REDIS/usr/lib/$HOSTTYPE-linux-gnu
	background "$REDIS/usr/bin/redis-server" --port 0 --unixsocket r.sock --io-threads 3 \
		--busy-reply-threshold 1 >log
	TARGET_PID=$!
	wait_until redis ping 2>/dev/null
	assert_all_idle

	background "$REDIS/usr/bin/redis-cli" -s r.sock eval 'while true do end' 0
	wait_until brief_shows '1 busy.*eval[A-Za-z]*Command'
	assert_active 1
}

@test "nginx" {
	mkfifo log
	exec 7<>log
	cat >nginx.conf <<-EOF
		daemon off; user root; pid nginx.pid; worker_processes 1; thread_pool files threads=3;
		events {}
		http {
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
			uwsgi_temp_path .; scgi_temp_path .;
			log_format long '\$request_uri\$request_uri\$request_uri'; access_log log long;
			server { listen unix:$PWD/n.sock; return 200; }
		}
	EOF
	background "$(installed nginx)/usr/sbin/nginx" -p "$PWD" -c nginx.conf -e stderr
	TARGET_PID=$!
	wait_until curl -sf --unix-socket n.sock http://localhost/
	STARTED+=("$(pgrep -P "$TARGET_PID")")
	assert_all_idle --all

	background curl -s --unix-socket n.sock "http://localhost/$(printf %05000d 0)[1-20]"
	wait_until brief_shows '1 waiting .*ngx_http_free_request' --all
	assert_active 1
}
