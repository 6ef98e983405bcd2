package retry

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// After reads the value of a Retry-After header: whole seconds, or a date in
// any of HTTP's three forms. It returns false for anything else. A date that
// has passed gives no wait, and a wait too long for a Duration gives the
// longest there is. The receiver chooses the value, so cap it before use.
func After(header string, now time.Time) (wait time.Duration, ok bool) {
	header = strings.TrimSpace(header)
	if header == "" {
		return 0, false
	}
	if strings.Trim(header, "0123456789") == "" {
		seconds, err := strconv.ParseInt(header, 10, 64)
		if err != nil || seconds > int64(forever/time.Second) {
			return forever, true
		}
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(header)
	if err != nil {
		return 0, false
	}
	return max(date.Sub(now), 0), true
}
