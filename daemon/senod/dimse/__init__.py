"""DICOM networking, on pynetdicom. All that reaches inside that library is in `_internals/`.

- `scp` listens for senders, with the contexts that `negotiation` chooses and the statuses in `statuses`.
- `scu` opens associations with a peer. Over them `transport` stores results, `commitment` has them committed, `query`
  searches, and `archive` retrieves.
- `expected` joins the two ends: it tells the listener what senod has asked a peer to bring.
"""
