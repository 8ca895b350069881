_target_: mine.Tiny
hidden: 64
