"""The actions of NTU RGB+D from A001 to A120, after its authors' list, in ten to a paragraph."""

_NAMES = """
drink water, eat meal, brush teeth, brush hair, drop, pick up, throw, sit down, stand up, clap,

read, write, tear up paper, put on jacket, take off jacket, put on a shoe, take off a shoe, put on glasses,
take off glasses, put on a hat,

take off a hat, cheer up, wave hand, kick something, reach into pocket, hop on one foot, jump up, phone call,
play with phone or tablet, type on a keyboard,

point to something, take a selfie, check watch, rub hands together, nod or bow, shake head, wipe face, salute,
put palms together, cross hands in front,

sneeze or cough, stagger, fall, headache, chest pain, back pain, neck pain, nausea or vomiting, fan oneself,
punch or slap someone,

kick someone, push someone, pat someone's back, point at someone, hug, give something to someone,
touch someone's pocket, shake hands, walk towards each other, walk apart,

put on headphones, take off headphones, shoot at the basket, bounce ball, swing tennis racket,
juggle table tennis balls, hush, flick hair, thumb up, thumb down,

make OK sign, make victory sign, staple book, count money, cut nails, cut paper, snap fingers, open bottle, sniff,
squat down,

toss a coin, fold paper, ball up paper, play magic cube, apply cream on face, apply cream on hand, put on bag,
take off bag, put something into a bag, take something out of a bag,

open a box, move heavy objects, shake fist, throw up a hat, hands up, cross arms, arm circles, arm swings,
run on the spot, butt kicks,

cross toe touch, side kick, yawn, stretch oneself, blow nose, hit someone with something, wield knife at someone,
knock someone over, grab someone's things, shoot at someone,

step on foot, high-five, cheers and drink, carry something together, take a photo of someone, follow someone,
whisper in someone's ear, exchange things, support someone, rock-paper-scissors
"""
ACTIONS = tuple(name.strip() for name in _NAMES.split(","))
