#!/usr/bin/env bats
# Flame graphs: the page's data, and the SVG in an XML parser. flame_page.bats uses the page.

load helpers/common
load helpers/reports

@test "merging time keeps the weight of every stack" {
	made_up busy_minutes
	expect_status 0 stackpmp busy_minutes.pmp -o page.html
	grep -q '"merged":{' page.html
	diff <(node "$ROOT/tests/e2e/readers/flame_stacks.js" page.html | sort) \
		<(stackpmp busy_minutes.pmp -f folded --frames function | sort)
}

@test "a page with too many statements says so, stays under 10 MB, and names a frequent one" {
	made_up many_statements
	expect_status 0 stackpmp many_statements.pmp -o page.html
	(($(stat -c %s page.html) <= 10000000))
	grep -qF '"(other statements: too many to name)","DROP TABLE late"]' page.html
}

# usage: svg_value XPATH   In graph.svg, without its namespace.
svg_value() {
	sed 's/ xmlns="[^"]*"//' graph.svg | xmllint --xpath "string($1)" -
}

@test "svg: a frame is as wide as its share, and its waiting part is apart" {
	made_up recording
	expect_status 0 stackpmp recording.pmp -o graph.svg
	xmllint --noout graph.svg
	serve='//g[starts-with(title, "serve")]'
	assert_equal "$(svg_value "$serve/title")" 'serve (150 samples, 50.00%; 50 blocked)'
	assert_equal "$(svg_value "round($serve/rect[1]/@width)")" 393
	assert_equal "$(svg_value "round($serve/rect[2]/@width)")" 197
	assert_equal "$(svg_value '//g[starts-with(title, "read (50 samples, 16.67%; 50 w")]/rect/@x')" 10.0
	assert_equal "$(svg_value 'count(//g)')" 11
}

@test "svg: names stay text" {
	made_up names
	expect_status 0 stackpmp names.pmp -o graph.svg
	xmllint --noout graph.svg
	assert_equal "$(svg_value 'count(//script)')" 0
	output=$(for i in {2..10}; do svg_value "//g[$i]/title"; done)
	for name in '</script><script>throw 1</script>' "a\"b'c\\d" 'new\x0aline' 'bad\xff\xc3' '&amp;]]>'; do
		assert_line "$name (1 sample, 11.11%)"
	done
}
