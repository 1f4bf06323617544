release: v1.37.2
reasons: []
