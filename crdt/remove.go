package crdt

// Remove takes one entry out, if it is there. It is the reverse of Add.
func (k *Key) Remove(member []byte, d Dot) {
	k.removes = append(k.removes[:0], span{d.Origin, d.Seq, d.Seq})
	k.editCell(cellEdit{entry: Entry{Member: member}, removes: k.removes})
}
