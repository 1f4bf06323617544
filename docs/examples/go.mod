module example.com/my-controller

go 1.26.0

require github.com/rollcall/rollcall v0.0.0

// Leave this line out in your own repository.
replace github.com/rollcall/rollcall => ../..
