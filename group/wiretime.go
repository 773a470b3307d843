package group

import "github.com/takt/takt/protocol/timesync"

// The sorts of timesync.Message that pass between members.
const (
	timeAsk = iota + 1
	timeReport
	timeCorrection
	timeAnnouncement
)

func (c *codec) time(m *timesync.Message) {
	sort := 0
	switch (*m).(type) {
	case timesync.Ask:
		sort = timeAsk
	case timesync.Report:
		sort = timeReport
	case timesync.Correction:
		sort = timeCorrection
	case timesync.Announcement:
		sort = timeAnnouncement
	}
	switch number(c, &sort); sort {
	case timeAsk:
		variant(m, func(a *timesync.Ask) {
			number(c, &a.Round)
			number(c, &a.Local)
		})
	case timeReport:
		variant(m, c.timeReport)
	case timeCorrection:
		variant(m, func(k *timesync.Correction) {
			number(c, &k.At)
			number(c, &k.Offset)
			number(c, &k.Earliest)
			number(c, &k.Latest)
			c.flag(&k.Settled)
			c.flag(&k.Bounded)
		})
	case timeAnnouncement:
		variant(m, func(a *timesync.Announcement) {
			c.timeReport(&a.Report)
			c.flag(&a.Answers)
		})
	default:
		c.bad = true
	}
}

func (c *codec) timeReport(r *timesync.Report) {
	number(c, &r.Round)
	number(c, &r.Asked)
	number(c, &r.Held)
	number(c, &r.Time)
	number(c, &r.Local)
	c.flag(&r.Firm)
}

// variant walks m as an M, which is zero to begin with when decoding.
func variant[M timesync.Message](m *timesync.Message, walk func(*M)) {
	value, _ := (*m).(M)
	walk(&value)
	*m = value
}
