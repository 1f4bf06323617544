package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// piece is a part of a text that can be parsed alone.
type piece struct{ from, to int }

// pieces cuts JSON into its values, and a large list into its items.
func pieces(text []byte) []piece {
	values := jsonValues(text)
	switch {
	case len(text) < large && len(values) > 1:
		return values
	case len(text) < large:
	case len(values) == 1:
		if items := jsonItems(text); len(items) > 0 {
			return items
		}
	case len(values) > 1:
		return values
	default:
		return yamlItems(text)
	}
	return []piece{{0, len(text)}}
}

// next is the piece of the decoder's next value.
func next(decoder *json.Decoder) (piece, error) {
	var raw json.RawMessage
	err := decoder.Decode(&raw)
	end := int(decoder.InputOffset())
	return piece{end - len(raw), end}, err
}

// jsonValues is nil for a text that isn't JSON throughout.
func jsonValues(text []byte) (values []piece) {
	if json.Valid(text) {
		return []piece{{0, len(text)}}
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		value, err := next(decoder)
		if errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			return nil
		}
		values = append(values, value)
	}
}

// jsonItems is nil unless the items name their own kind, as kubectl's do.
func jsonItems(text []byte) (items []piece) {
	var head struct{ Kind string }
	if json.Unmarshal(text, &head) != nil || head.Kind != "List" {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for _, _ = decoder.Token(); decoder.More(); _, _ = next(decoder) { // The text is valid, so nothing fails.
		if key, _ := decoder.Token(); key != "items" {
			continue
		}
		for start, _ := decoder.Token(); start == json.Delim('[') && decoder.More(); {
			item, _ := next(decoder)
			items = append(items, item)
		}
		break
	}
	return items
}

// yamlItems cuts before each item of a list as kubectl prints it, and before each document. What is left of the list
// around its items is a list of none.
func yamlItems(text []byte) (cut []piece) {
	from, at, inList := 0, 0, false
	for line := range bytes.Lines(text) {
		begins := func(with string) bool { return bytes.HasPrefix(line, []byte(with)) }
		atMargin := !bytes.ContainsAny(line[:1], " \t\r\n#")
		if atMargin && (inList || begins("---")) && at > from {
			cut, from = append(cut, piece{from, at}), at
		}
		if atMargin {
			inList = begins("- apiVersion:") || inList && begins("- ") || string(bytes.TrimSpace(line)) == "items:" && bytes.HasPrefix(text[at+len(line):], []byte("- apiVersion:"))
		}
		at += len(line)
	}
	return append(cut, piece{from, len(text)})
}
