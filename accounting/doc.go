// Package accounting turns the timed events of one response into a Record.
//
// It attributes tokens to times by the growth of the server's counts, and holds the engine's own timings
// against the result. It reads no clock: time is an argument.
//
// # From events to arrivals
//
// Output is non-empty text, reasoning, refusal, audio, token ids or a piece of a tool call. A count is the number of tokens
// that the server has generated so far. An all-zero usage is no count, and one that falls is treated as missing.
// A wrapper's events, such as llama-swap's loading screen, come before the model's own and are left out.
//
// For each event of a choice that has a count, let d be how much the count grew, and E the number of events with output
// since the last count, this one included. Rules 1 and 2 are exact, and rules 3 and 4 are estimated.
//
//  1. If d = 0, nothing arrives. If E = 0, the d tokens were hidden, and arrive with this event.
//  2. If d = E, each event gets one token. If d = E + 1, this event has no output and the finish reason is not length, the
//     extra token ends the answer and arrives with this event. If E = 1, or the events came within 1 ms, all arrive together.
//  3. Otherwise the tokens are shared out. Reasoning that was counted but never streamed goes to the first event, or to the
//     first after its summary. Events hold one token each if the engine is known for that, or their median output is at most
//     6 bytes. Each then gets one, and spare tokens go into the gaps that are long enough to have hidden them, starting with
//     the gap before the count, and else to the first event. Other events get tokens by the size of their output.
//  4. Output that never gets a count is one token for each event, if the events hold one each. If not, it gives only TTFT.
//  5. Tokens within 1 ms of the first of them are one arrival, timed at its end. So ITL does not depend on how reads split a burst.
//  6. Some engines send their opening event when the first token is ready, even if a parser hides it. If the first arrival then
//     brings several tokens, at least 1 ms later, one is moved to the opening event. If the pace of later arrivals shows that
//     the first step made several, those are moved, which is an estimate.
//  7. No token is made after the finish reason. Tokens that only a later count shows arrive with the finish reason, or at most
//     one usual gap after it if it came with the last output.
//
// With several choices, rule 6 applies only to the earliest. Tokens that cannot be tied to one choice are counted but not timed.
//
// # Counts that contradict each other
//
// A final count below the running count is shared among the arrivals in proportion, and so is one running count for all choices.
// More cached than prompt tokens, more reasoning than output, and no output tokens after several events with output are each
// left out. The record then has the note counts_contradict, and its attribution is estimated.
//
// # Stalls
//
// A stream's usual gap is the median of the gaps that are at most 1.5 times the lower quartile, among 48 that are spread over it.
// Where tokens come in bursts, so that this would be under 3 ms, it is their mean. A gap is slow if it is 1.5 times as long as
// expected and 10 ms longer, and more is expected for an arrival of many tokens. A [Stall] is one slow gap, or a run of them within
// 12% of one length. It loses what it took beyond the expected, less what short gaps directly after it made up.
// A stream behind a buffer or a slow client has no stalls, and nor has a tool call without counts, whose hidden steps would look like them.
package accounting
