// Package peers times one request to an agent in Remit, eino and fantasy: a
// scripted model calls a tool, reads its result and answers. Each agent is built
// once, with the same typed function behind every tool. It is a module of its
// own, so that Remit does not depend on the other two.
package peers
