package usage

import "time"

// Day is a day in UTC, counted from 1970.
type Day int

const secondsInDay = 24 * 60 * 60

// DayOf is the day of a moment.
func DayOf(at time.Time) Day { return Day(at.Unix() / secondsInDay) }

// Start is the day's first moment.
func (d Day) Start() time.Time { return time.Unix(int64(d)*secondsInDay, 0).UTC() }

// String is the date, such as 2026-12-31.
func (d Day) String() string { return d.Start().Format(time.DateOnly) }

// Monday is the first day of its week.
func (d Day) Monday() Day { return d - Day(d.Start().Weekday()+6)%7 }

// ParseDay reads what String gives.
func ParseDay(date string) (Day, error) {
	at, err := time.Parse(time.DateOnly, date)
	return DayOf(at), err
}
