package demo

import "time"

// A sessionStore keeps the state of logged-in users.
type sessionStore struct {
	sessions map[uint64][]byte
	expire   bool
	// The request being served: ordinary garbage, which keeps the GC running.
	request []byte
}

const activeSessions = 500

func heapGrowth(fixed bool) error {
	s, user := &sessionStore{sessions: map[uint64][]byte{}, expire: fixed}, uint64(0)
	every(10*time.Millisecond, func() {
		for range 10 {
			user++
			s.login(user)
		}
	})
	return nil
}

func (s *sessionStore) login(user uint64) {
	s.request = make([]byte, 16<<10)
	s.request[0] = byte(digest(user, 20_000))
	s.sessions[user] = make([]byte, 4<<10) // the fault: nothing ever deletes it
	if s.expire {
		delete(s.sessions, user-activeSessions)
	}
}
