package sidelock

import (
	"cmp"
	"slices"
	"time"
)

const (
	tickInterval = 25 * time.Millisecond
	// Even a request that does not wait rides out a restart of this length.
	shortestTry    = 2 * time.Second
	longestAbsence = 10 * time.Second
	// How late a reply may be, since the daemon waits for its store.
	replyAllowance = 5 * time.Second
	// A longer gap between ticks means that this process was paused.
	pause           = 250 * time.Millisecond
	doubtAfterPause = time.Second
	// Lets a lost event bring the true reason, and takes a quarter of the grace at most.
	doubt       = 50 * time.Millisecond
	mostChecked = 10_000
)

// keepTime ticks for as long as there are holds.
func (s *session) keepTime(lastTick moment) {
	for nap, goesOn := tickInterval, true; goesOn; {
		time.Sleep(nap)
		s.mutex.Lock()
		now := s.clock.now()
		if now-lastTick > pause {
			s.woke = now
		}
		lastTick = now
		// No verdict passes over a reply that has come.
		for s.read() {
		}
		s.alarm = now + tickInterval
		s.tick(now)
		if s.link != nil {
			s.link.socket.bell.mute(s.spin.polling)
		}
		nap, goesOn = s.alarm-now, len(s.holds) > 0
		if s.ticking = goesOn; !goesOn && s.orphaned {
			s.close()
		}
		s.mutex.Unlock()
	}
}

func (s *session) tick(now moment) {
	if s.link == nil {
		s.connect()
	}
	var due []*hold
	for h := range s.holds {
		switch {
		case h.home == nil:
			if s.isOver(h, s.patience(h), now) {
				s.giveUp(h, s.problem)
			}
		case h.leaving:
			s.tickRelease(h, now)
		case h.loss != nil:
		case s.isOver(h, h.deadline, now):
			reason, why := h.lapse()
			s.lose(h, reason, why)
		case h.home == s.link && now >= h.checkAt:
			due = append(due, h)
		}
	}
	if len(due) > 0 && !s.link.checking {
		slices.SortFunc(due, func(a, b *hold) int { return cmp.Compare(a.deadline, b.deadline) })
		due = due[:min(len(due), mostChecked)]
		check := &outgoing{Op: "check"}
		for _, h := range due {
			check.Grants = append(check.Grants, h.grant)
		}
		s.link.checking = true
		_, _ = s.link.send(check, call{take: (*session).takeCheck, checked: due, asked: s.clock.now()})
	}
}

func (s *session) tickRelease(h *hold, now moment) {
	limit := h.leftAt + replyAllowance
	if h.call == 0 {
		// With no resume under way, there is nothing to wait for past the deadline.
		limit = min(limit, h.deadline)
	}
	if h.pending && s.isOver(h, limit, now) {
		// Its caller goes on, while a resume may yet free the keys early.
		h.answer(h.judgeRelease(now))
	} else if !h.pending && now >= h.deadline {
		s.drop(h, nil)
	}
}

// patience is when a request gives up on the daemon.
func (s *session) patience(h *hold) moment {
	longest := max(s.awaySince, h.started) + longestAbsence
	switch {
	case h.call != 0:
		return max(h.waitUntil, h.sentAt) + replyAllowance
	case s.link != nil:
		return min(longest, h.waitUntil+replyAllowance)
	}
	return max(h.started+shortestTry, min(h.waitUntil, longest))
}

func (s *session) isOver(h *hold, limit, now moment) bool {
	soonest := limit + min(doubt, h.grace/4)
	if now < limit {
		h.verdict = never
	} else if h.verdict == never {
		// Fixed once, or a process that is paused all the time would never hear of a loss.
		h.verdict = max(soonest, h.sparedUntil(limit, s.woke), h.cameLate+doubtAfterPause)
	}
	if now < soonest {
		s.alarm = min(s.alarm, soonest)
	}
	return now >= h.verdict
}

// sparedUntil is how long a pause puts a limit off. A holder that woke in time may be at work, and
// must keep half of its grace to stop.
func (h *hold) sparedUntil(limit, woke moment) moment {
	if limit == h.deadline && woke < limit+h.grace/4 {
		return min(woke+doubtAfterPause, limit+h.grace/2)
	}
	return woke + doubtAfterPause
}
