#!/usr/bin/env bats
# Flame graphs: the page in a browser, and the SVG in an XML parser.

load helpers/common
load helpers/reports

check_page() {
	made_up "$1"
	expect_status 0 stackpmp "$1.pmp" -o page.html
	node "$ROOT/tests/e2e/readers/flame_page.js" "$1" page.html
}

@test "the page zooms, searches and selects, by mouse and by keys" {
	check_page recording
}

@test "names stay text in the page" {
	check_page names
}

@test "the page works with 100,000 distinct stacks" {
	check_page many_stacks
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
