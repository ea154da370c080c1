package why

import "math"

// coincidences tests whether one kind of event falls on another more often than chance would have it.
// On a busy upstream something happens near any given time, so one coincidence alone proves little.
type coincidences struct {
	trials, hits, chance float64
}

// nearbyMs is how far to each side the events are counted that give the chance of a hit.
const nearbyMs = 1000

// try notes whether one of the events lies within the tolerance of t.
func (c *coincidences) try(events instants, t, toleranceMs float64) {
	c.note(events.hasNear(t, toleranceMs), events, t, toleranceMs)
}

func (c *coincidences) note(hit bool, events instants, t, toleranceMs float64) {
	windowMs := max(nearbyMs, 4*toleranceMs)
	nearby := events.countIn(span{t - windowMs, t + windowMs})
	c.add(hit, 1-math.Exp(-float64(nearby)*toleranceMs/windowMs))
}

func (c *coincidences) add(hit bool, chance float64) {
	c.trials++
	c.chance += chance
	if hit {
		c.hits++
	}
}

// beyondChance reports whether chance gives so many hits with less than this probability, by Chernoff's bound.
// Among very many trials a slight excess would pass that, so a tenth of the misses that chance expects must be hits too.
func (c *coincidences) beyondChance(probability float64) bool {
	if c.hits-c.chance <= (c.trials-c.chance)/10 {
		return false
	}
	surprise := c.hits * math.Log(c.hits/c.chance)
	if misses := c.trials - c.hits; misses > 0 {
		surprise += misses * math.Log(misses/(c.trials-c.chance))
	}
	return math.Exp(-surprise) < probability
}
