<annotation><filename>6.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>6</xmin><ymin>12</ymin><xmax>32</xmax><ymax>33</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>28</xmin><ymin>18</ymin><xmax>50</xmax><ymax>38</ymax></bndbox></object>
</annotation>
