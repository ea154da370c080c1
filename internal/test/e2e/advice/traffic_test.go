//go:build unix

package advice

import (
	"fmt"
	"slices"
	"time"
)

// calm shows the analysis what a prompt and a token cost when nothing is wrong, and that the engine reports its cache.
func calm(c *client) {
	for _, url := range c.urls {
		one := &client{t: c.t, urls: []string{url}}
		for _, prompt := range []int{10, 20, 40, 15, 80, 160} {
			one.send(ask(prompt, 12))
		}
		twice := ask(40, 2)
		one.send(twice)
		one.send(twice)
	}
}

// inOrder plays each traffic when the one before has ended.
func inOrder(all ...func(*client)) func(*client) {
	return func(c *client) {
		for _, traffic := range all {
			if traffic != nil {
				traffic(c)
			}
			c.open.Wait()
		}
	}
}

// alone sends so many requests, one after another.
func alone(n, prompt, answer int) func(*client) {
	return func(c *client) {
		for range n {
			c.send(ask(prompt, answer))
		}
	}
}

// usually sends so many requests in small groups, which makes that the usual batch.
func usually(n, together int) func(*client) {
	return func(c *client) {
		for range n / together {
			for range together {
				c.start(ask(5, 12))
			}
			c.open.Wait()
		}
	}
}

// burst sends so many requests at once. Their answers differ a little in length, so that they end one by one.
func burst(n, prompt, answer int) func(*client) {
	return func(c *client) {
		for user := range n {
			c.start(ask(prompt, answer+user*answer/(4*n)).asVictim(user))
		}
	}
}

// amidStreams plays traffic once two streams have begun.
func amidStreams(answer int, areVictims bool, traffic func(*client)) func(*client) {
	return func(c *client) {
		for range 2 {
			begun := make(chan struct{}, 2)
			stream := ask(10, answer)
			stream.victim = areVictims
			stream.begun = func() { begun <- struct{}{} }
			c.open.Go(func() {
				c.send(stream)
				stream.begun() // it may have failed
			})
			<-begun
		}
		time.Sleep(150 * time.Millisecond) // they show their usual pace
		traffic(c)
	}
}

// behind sends a long prompt, and four others while the engine reads it.
func behind(long, others int) func(*client) {
	return func(c *client) {
		c.start(ask(long, 4))
		time.Sleep(200 * time.Millisecond)
		for user := range 4 {
			time.Sleep(70 * time.Millisecond)
			c.start(ask(others, 4).asVictim(user + 1))
		}
	}
}

// chats are conversations that take turns. All turns but each one's first are victims.
type chats struct {
	users, turns    int
	system, message int // tokens
	// edit is what the client does to a turn before it sends it. The history keeps none of that.
	edit func(*call)
}

func (ch chats) edited(edit func(*call)) func(*client) {
	ch.edit = edit
	return ch.play
}

func (ch chats) play(c *client) {
	histories := make([][]message, ch.users)
	for user := range histories {
		histories[user] = []message{{"system", text(ch.system)}}
	}
	for turn := range ch.turns {
		for user, history := range histories {
			history = append(history, message{"user", text(ch.message)})
			q := call{messages: slices.Clone(history), tokens: 4, victim: turn > 0, user: user, turn: turn}
			if ch.edit != nil {
				ch.edit(&q)
			}
			histories[user] = append(history, message{"assistant", c.send(q)})
		}
	}
}

// The ways in which clients edit a turn.

func clock(q *call) string { return fmt.Sprintf("It is 12:%02d. ", q.turn) }

func clockInSystem(q *call) { q.messages[0].Content = clock(q) + q.messages[0].Content }

func clockInLastMessage(q *call) { q.messages[len(q.messages)-1].Content += clock(q) }

// trimmed drops the oldest exchanges, so many at a time, to keep at most so many.
func trimmed(most, step int) func(*call) {
	return func(q *call) {
		excess := max(q.turn+1-most, 0)
		dropped := (excess + step - 1) / step * step
		q.messages = slices.Delete(q.messages, 1, 1+2*dropped)
	}
}

// withTools offers the same tools in every turn, in the same order or in another one.
func withTools(tokens int, shuffled bool) func(*call) {
	return func(q *call) {
		for _, name := range []string{"find", "read", "edit", "list"} {
			// The description is taken from the system prompt, so that each conversation has its own.
			description := slices.Repeat([]byte(name+q.messages[0].Content), tokens)[:tokens/4]
			function := map[string]any{"name": name, "description": string(description), "parameters": map[string]any{"type": "object"}}
			q.tools = append(q.tools, map[string]any{"type": "function", "function": function})
		}
		if shuffled {
			first := q.turn % len(q.tools)
			q.tools = slices.Concat(q.tools[first:], q.tools[:first])
		}
	}
}
