package resp

import "unsafe"

// Held returns the bytes of memory that the parser keeps.
func (p *Parser) Held() int { return cap(p.buf) + cap(p.spans)*int(unsafe.Sizeof(span{})) }

// Held returns the bytes of memory that the batch keeps, apart from the Parser's.
func (b *Batch) Held() int { return cap(b.args) * int(unsafe.Sizeof([]byte{})) }

// Held returns the bytes of memory that the writer keeps.
func (w *Writer) Held() int { return cap(w.buf) }
