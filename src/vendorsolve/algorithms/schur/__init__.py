"""General matrices past one block's shared memory: the Hessenberg and Schur forms, and what follows from them."""
