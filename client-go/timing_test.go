package sidelock

import (
	"testing"
	"time"
)

func TestAHolderThatWokeInTimeKeepsHalfOfItsGrace(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ grace, woke, verdict moment }{
		{400, 1900, 2200}, {400, 2050, 2200}, {400, 2150, 3150}, {4700, 1900, 2900},
	} {
		h := &hold{deadline: 2000 * ms, grace: c.grace * ms}
		if got := h.sparedUntil(h.deadline, c.woke*ms); got != c.verdict*ms {
			t.Errorf("%d: spared until %v", c, got)
		}
	}
}
