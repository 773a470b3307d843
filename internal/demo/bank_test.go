package demo

import "testing"

func TestTheAuditCanFail(t *testing.T) {
	const total = accounts * openingBalance
	for b, sound := range map[books]bool{{total, 5}: true, {total, 6}: true, {total - 1, 5}: false, {total, 4}: false} {
		if err := b.audit(5); (err == nil) != sound {
			t.Errorf("%+v: %v", b, err)
		}
	}
}
