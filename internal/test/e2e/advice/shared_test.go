//go:build unix

package advice

func addReplica(words string) cure { return cure{words, setup{route: byUser}} }

func sendApart(verb string) cure {
	return cure{verb + " long prompts to an engine of their own", setup{route: longApart}}
}

// clientTrials are the troubles that a client makes for any engine. A prompt of so many tokens takes about 0.4 s.
func clientTrials(s settings, tokens int) []trial {
	longSystem := chats{users: 1, turns: 4, system: tokens, message: 20}
	shortSystem := chats{users: 1, turns: 4, system: 20, message: 20}
	longHistory := chats{users: 1, turns: 8, system: 20, message: tokens / 4}
	changed := func(name string, trouble func(*client), words string, cured func(*client)) trial {
		return trial{
			name: name, setup: setup{settings: s, traffic: trouble}, cause: "lost_cache", figure: tokensRead,
			cures: []cure{{words, setup{traffic: cured}}},
		}
	}
	return []trial{
		changed("a clock in the system prompt", longSystem.edited(clockInSystem),
			"put what varies, such as the time, in the last message", longSystem.edited(clockInLastMessage)),
		changed("tools in another order", shortSystem.edited(withTools(tokens, true)),
			"Send the same tools in the same order", shortSystem.edited(withTools(tokens, false))),
		changed("a sliding window", longHistory.edited(trimmed(4, 1)),
			"if it must be trimmed, do so seldom and in large steps", longHistory.edited(trimmed(4, 3))),
		{
			name: "turns that move", setup: setup{settings: s, route: byTurn, traffic: chats{users: 1, turns: 2, system: 4 * tokens, message: 20}.play},
			cause: "lost_cache", figure: tokensRead,
			cures: []cure{{"Route all turns of a conversation to one", setup{route: byUser}}},
		},
	}
}
