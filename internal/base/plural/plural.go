// Package plural words counts.
package plural

import "fmt"

// Count puts a number before a noun, which gets an s unless it is one.
func Count[N int | int32](n N, noun string) string { return Either(n, noun, noun+"s") }

// Either puts a number before the words that fit it.
func Either[N int | int32](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
