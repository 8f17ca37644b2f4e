package webhook

import "unicode/utf8"

// A cursor reads JSON whose exact text is known. It fails on anything else,
// however valid, and then reads nothing more.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() { c.rest, c.failed = nil, true }

// skip passes over a literal, if it comes next.
func (c *cursor) skip(literal string) bool {
	if len(c.rest) < len(literal) || string(c.rest[:len(literal)]) != literal {
		return false
	}
	c.rest = c.rest[len(literal):]
	return true
}

func (c *cursor) expect(literal string) {
	if !c.skip(literal) {
		c.fail()
	}
}

// text reads a string of printable ASCII with no escapes.
func (c *cursor) text() []byte {
	c.expect(`"`)
	for i, char := range c.rest {
		if char == '"' {
			text := c.rest[:i]
			c.rest = c.rest[i+1:]
			return text
		}
		if char < ' ' || char == '\\' || char >= utf8.RuneSelf {
			break
		}
	}
	c.fail()
	return nil
}

// field reads the text that follows a literal.
func (c *cursor) field(literal string) []byte {
	c.expect(literal)
	return c.text()
}

func (c *cursor) optionalField(literal string) []byte {
	if !c.skip(literal) {
		return nil
	}
	return c.text()
}

// list reads an array of one text or more.
func (c *cursor) list(item func([]byte)) {
	item(c.field(`[`))
	for c.skip(`,`) {
		item(c.text())
	}
	c.expect(`]`)
}

// groupVersion reads a field that holds a GroupVersionKind or a GroupVersionResource.
func (c *cursor) groupVersion(field, lastField string) (group, last []byte) {
	c.expect(field)
	group = c.field(`{"group":`)
	c.field(`,"version":`)
	last = c.field(lastField)
	c.expect(`}`)
	return group, last
}
