package console

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
)

func address(page string, base url.Values, pairs ...string) string {
	values := url.Values{}
	maps.Copy(values, base)
	for pair := range slices.Chunk(pairs, 2) {
		if values.Del(pair[0]); pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(page+"?"+values.Encode(), "?")
}

// here returns this page's address, with some parameters replaced. An empty value removes one.
func (v *visit) here(pairs ...string) string {
	return address(cmp.Or(v.r.URL.Path[1:], "./"), v.query, pairs...)
}

func letterURL(id string) string { return address("letter", nil, "id", id) }
func causeURL(id string) string  { return address("causes", nil, "cause", id) }
func replayURL(id string) string { return address("replay", nil, "id", id) }
func effectURL(id string) string { return address("effect", nil, "id", id) }

// ownPage returns next if it is one of our pages, and otherwise the overview.
func ownPage(next string) string {
	name, query, _ := strings.Cut(next, "?")
	values, err := url.ParseQuery(query)
	if err != nil || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return "./"
	}
	return address(name, values)
}
