"""Operations with their launch calls, their streams and what they wait for."""
