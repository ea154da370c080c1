package accounting

import (
	"encoding/json"
	"errors"
	"strconv"
)

// Stall is a slow stretch of a stream: one long gap between arrivals, or a run of gaps of about the same length.
// Its JSON form is [start_ms, end_ms, gaps, lost_ms].
type Stall struct {
	StartMs float64 // the arrival before it
	EndMs   float64 // the arrival that ended it
	Gaps    int
	LostMs  float64 // how much longer it took than the usual gaps would have
}

// MarshalJSON implements json.Marshaler.
func (s Stall) MarshalJSON() ([]byte, error) {
	// This is small enough to be inlined, so a caller that only copies the result allocates nothing.
	return s.appendJSON(make([]byte, 0, 64)), nil
}

func (s Stall) appendJSON(b []byte) []byte {
	b = append(b, '[')
	b = strconv.AppendFloat(b, s.StartMs, 'f', -1, 64)
	b = append(b, ',')
	b = strconv.AppendFloat(b, s.EndMs, 'f', -1, 64)
	b = append(b, ',')
	b = strconv.AppendInt(b, int64(s.Gaps), 10)
	b = append(b, ',')
	b = strconv.AppendFloat(b, s.LostMs, 'f', -1, 64)
	return append(b, ']')
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Stall) UnmarshalJSON(data []byte) error {
	var v []float64
	if err := json.Unmarshal(data, &v); err != nil {
		return err
	}
	if len(v) < 4 {
		return errors.New("a stall is [start_ms, end_ms, gaps, lost_ms]")
	}
	*s = Stall{StartMs: v[0], EndMs: v[1], Gaps: int(v[2]), LostMs: v[3]}
	return nil
}
