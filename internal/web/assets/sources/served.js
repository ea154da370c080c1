// The source of a page that tokwire serves: every question goes to it.

/** Gives nothing if tokwire does not answer. @type {Source} */
export async function ask(question, choices, signal) {
  try {
    // From the origin, since fetch refuses a URL that holds a password.
    const response = await fetch(`${location.origin}${location.pathname}?${new URLSearchParams([['ask', question], ...choices])}`, {signal});
    return await response.json();
  } catch {
    return undefined;
  }
}
